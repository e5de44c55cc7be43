include!("../../bin/src/main.rs");
