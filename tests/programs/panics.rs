// Panics pass through traced frames, whose values are dropped on the way.
use std::panic;

struct Noisy(u64);

impl Drop for Noisy {
    fn drop(&mut self) {
        if self.0 % 50 == 0 {
            println!("dropped {}", self.0);
        }
    }
}

#[no_mangle]
#[inline(never)]
pub fn may_panic(x: u64) -> u64 {
    if x % 2 == 0 {
        panic!("even: {}", x);
    }
    x * 1000003
}

#[no_mangle]
#[inline(never)]
pub fn holds_a_value(x: u64) -> u64 {
    let _kept = Noisy(x);
    may_panic(x) ^ x
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let total: u64 = (0..200).map(|i| panic::catch_unwind(|| holds_a_value(i)).unwrap_or(1)).sum();
    println!("total {}", total);
}
