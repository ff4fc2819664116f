use std::{env, thread};

fn main() {
    match env::args().nth(1).as_deref() {
        Some("threads") => (0..64).for_each(|_| drop(thread::spawn(thread::park))),
        Some("reserve") => Vec::<u8>::new().try_reserve(128 << 20).unwrap(),
        _ => println!("{}", vec![1u8; 128 << 20].len()),
    }
}
