#include "common/base/problem.h"

#include <stdarg.h>
#include <stdio.h>

void problem_write(Problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    va_end(arguments);
}
