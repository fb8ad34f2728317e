// What `analyze --export hot` writes for `symbol --hot`: a first line, and then one for each hot
// function, the hottest first. Fields are separated by tabs, and escaped as in C.
//
//     <percent of the samples, with callees> <verdict> <symbol> <path of the module>
#pragma once

#define HOT_FIRST_LINE "librecord-hot 1"
#define HOT_TRACE "trace"
#define HOT_TOO_SHORT "short"

enum { HOT_SHARE, HOT_VERDICT, HOT_SYMBOL, HOT_PATH, HOT_FIELDS };
