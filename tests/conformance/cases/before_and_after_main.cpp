// Traced calls from static constructors, atexit handlers and destructors of the program are counted.
// trace: announce main
// expect: announce=6 main=1
#include <cstdio>
#include <cstdlib>

#define TRACED extern "C" __attribute__((noipa))

static int sequence;

TRACED void announce(const char *stage)
{
    std::printf("%d %s\n", ++sequence, stage);
}

__attribute__((constructor(101))) static void earliest()
{
    announce("constructor function");
}
__attribute__((destructor(101))) static void latest()
{
    announce("destructor function");
}

static struct Registry {
    Registry()
    {
        announce("static constructor");
    }
    ~Registry()
    {
        announce("static destructor");
    }
} registry;

int main()
{
    std::atexit([] { announce("atexit handler"); });
    announce("main");
}
