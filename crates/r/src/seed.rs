//! The seeds that arf chooses for code which has set none. `R/seed.R` explains them.

use std::cell::{Cell, RefCell};

use crate::libr::{Object, helpers};
use crate::messages::ChosenSeed;

thread_local! {
    static IS_OFFERED: Cell<bool> = const { Cell::new(false) };
    static CHOSEN: RefCell<Vec<ChosenSeed>> = const { RefCell::new(Vec::new()) };
}

/// A quick test that spares most code the search for `LOOKS_FOR_SEED`.
pub fn may_look_for_seed(code: &str) -> bool {
    ["Random.seed", "ls(", "objects(", "save.image"].iter().any(|word| code.contains(word))
}

/// Call before the statement with this index. `to_search` is that statement, if it may look for the seed. May jump.
pub fn offer(statement: u32, to_search: Option<Object>) {
    if let Some(expression) = to_search {
        helpers::define_object(c"statement_to_seed", expression);
    }
    let Some(seed) = helpers::call(c"offer_seed", &[]).filter(|seed| !seed.is_null()) else { return };
    let seed = seed.number() as u32;
    IS_OFFERED.set(true);
    CHOSEN.with_borrow_mut(|chosen| {
        if chosen.last().is_none_or(|last| last.seed != seed) {
            chosen.push(ChosenSeed { statement, seed });
        }
    });
}

/// Call after a statement, however it ended.
pub fn withdraw() {
    if IS_OFFERED.take() {
        helpers::call(c"withdraw_seed", &[]);
    }
}

/// The seeds of the request that is ending.
pub fn take_chosen() -> Vec<ChosenSeed> {
    CHOSEN.take()
}
