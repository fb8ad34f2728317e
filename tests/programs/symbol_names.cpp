// Functions with the kinds of names that `symbol` must tell apart.
#include <cstdio>
#include <string>

#define KEEP __attribute__((noipa))

namespace shop
{
struct Cart {
    KEEP int add(int count)
    {
        return total += count;
    }
    KEEP int add(const char *name, long count)
    {
        return total += static_cast<int>(count) + *name;
    }
    KEEP int size() const
    {
        return total;
    }
    KEEP Cart &operator&=(int mask)
    {
        total &= mask;
        return *this;
    }
    int total = 0;
};

template <typename T> KEEP T twice(T value)
{
    return value + value;
}

KEEP std::string label()
{
    return "cart";
}
} // namespace shop

extern "C" KEEP int checkout(int total, const char *note)
{
    return printf("%d %s\n", total, note);
}

int main()
{
    shop::Cart cart;
    cart.add(shop::twice(1));
    cart.add("tea", shop::twice(2L));
    cart &= 0xff;
    return checkout(cart.size(), shop::label().c_str()) < 0;
}
