// Passes C++ types and odd layouts, for the prototypes of `symbol --args` to be checked against.
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#ifdef __clang__
#define KEEP __attribute__((noinline, optnone))
#else
#define KEEP __attribute__((noipa))
#endif

enum class Level : int8_t { low = -1, high = 100 };

struct __attribute__((packed)) Header {
    char tag;
    int size;
    unsigned flags : 3;
    int wide : 30;
};

struct Aligned {
    char tag;
    alignas(32) int value;
};

struct Empty {
};

struct Base {
    Base() = default;
    long id = 1;
    char kind = 2;
};

struct Derived : Empty, Base {
    char extra = 3;
};

struct Shape {
    virtual ~Shape() = default;
    KEEP virtual int scale(int factor)
    {
        return sides * factor;
    }
    int sides = 4;
};

struct Shared : virtual Base {
    KEEP explicit Shared(int start) : count(start)
    {
    }
    int count;
};

struct Joined : Shared {
    Joined() : Shared(41)
    {
    }
};

struct Owner {
    KEEP ~Owner()
    {
    }
    int handle;
};

struct MoveOnly {
    explicit MoveOnly(int start) : handle(start)
    {
    }
    MoveOnly(const MoveOnly &) = delete;
    MoveOnly(MoveOnly &&) = default;
    int handle;
};

struct Node {
    int value;
    Node *next;
};

struct Tagged {
    int kind;
    union {
        short half;
        unsigned char bytes[2];
    };
    int grid[2][2];
};

struct Huge {
    int a[32], b[32], c[32];
};

struct Gapped {
    float x;
    int : 32;
    float y;
};

extern "C" {
KEEP int by_layout(Header header, const Aligned *aligned, Derived derived, Level level)
{
    return header.size + aligned->value + derived.extra + static_cast<int>(level);
}

KEEP int by_class(Owner owner, MoveOnly token, std::pair<int, double> pair, Empty, int last)
{
    return owner.handle + token.handle + pair.first + last;
}

KEEP int by_pointer(const Node *list, Tagged &tagged, Huge *huge, int (*callback)(int))
{
    return list->value + tagged.kind + (huge != nullptr) + (callback != nullptr);
}

KEEP int by_gapped(Gapped gapped)
{
    return static_cast<int>(gapped.y);
}
}

KEEP std::string by_text(const std::string &owned, std::string_view view)
{
    return owned + std::string(view);
}

template <typename... Values> KEEP double by_pack(Values... values)
{
    return (values + ...);
}

int main()
{
    Aligned aligned = {5, 6};
    by_layout({1, 70000, 5, -9}, &aligned, {}, Level::low);
    by_class({7}, MoveOnly(8), {9, 0.5}, {}, 10);
    Node tail = {2, nullptr}, head = {1, &tail};
    Tagged tagged = {3, {0x0102}, {{1, 2}, {3, 4}}};
    static Huge huge;
    by_pointer(&head, tagged, &huge, nullptr);
    by_gapped({1, 2});
    by_text("a b", "cd");
    by_pack(1, 2.5, 3L);
    Shape shape;
    shape.scale(5);
    Joined joined;
    return joined.count != 41;
}
