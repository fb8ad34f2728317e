// `serve` is slow when its table grows.
use std::collections::HashMap;

#[inline(never)]
fn serve(table: &mut HashMap<String, u32>, number: u32) {
    table.insert(number.to_string(), number);
}

fn main() {
    let mut table = HashMap::new();
    for number in 0..250_000 {
        serve(&mut table, number);
    }
    std::hint::black_box(&table);
}
