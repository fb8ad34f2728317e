// C++ arguments for test_arguments.py to record. The names are C's, so that they are the same with
// either ABI of libstdc++.
#include <stdexcept>
#include <string>
#include <string_view>

#define TRACED extern "C" __attribute__((noinline))

struct Base {
    int id;
};

struct Owner : Base {
    std::string name;
};

struct Empty {
};

TRACED std::string join(const std::string &first, std::string second, std::string_view third)
{
    return first + second + std::string(third);
}

TRACED int rename_owner(Owner *self, Empty, int &count, const std::string *name)
{
    self->name = *name;
    return ++count;
}

TRACED int refuse(int *result, int code)
{
    *result = code;
    throw std::runtime_error("refused");
}

static auto *volatile call_join = join;
static auto *volatile call_rename_owner = rename_owner;
static auto *volatile call_refuse = refuse;

int main()
{
    std::string joined = call_join("short", std::string(30, 'l'), std::string_view("a view", 3));
    call_join(std::string("a\0b", 3), "", {});
    Owner owner{{7}, "old"};
    std::string name = "new";
    int count = 1;
    call_rename_owner(&owner, {}, count, &name);
    try {
        call_refuse(&count, 5);
    } catch (const std::runtime_error &) {
        return joined.size() != 38 || owner.name != name;
    }
    return 1;
}
