//! An actor that panics on a thread of its own, under the binary's panic handling.

use actix::{Actor, Arbiter, Context, System};

struct Broken;

impl Actor for Broken {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        panic!("on purpose");
    }
}

fn main() {
    graphpg_events::exit_on_panic();
    System::new().block_on(async {
        let _address = Broken::start_in_arbiter(&Arbiter::new().handle(), |_| Broken);
        std::future::pending::<()>().await;
    });
}
