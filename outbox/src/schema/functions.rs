//! Splitting the function files into single definitions, each with a checksum.

use sha2::{Digest, Sha256};

use super::definition::Schema;

/// Starts the comment that marks a function in the database as ours.
pub(super) const CHECKSUM_PREFIX: &str = "graphpg-events ";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Function {
    pub name: String,
    /// The statement that creates or replaces it.
    pub statement: String,
}

impl Function {
    /// The comment that it carries in the database.
    pub(super) fn checksum(&self) -> String {
        format!("{CHECKSUM_PREFIX}{}", checksum(&self.statement))
    }
}

impl Schema {
    pub(super) fn functions(&self) -> Vec<Function> {
        self.function_files.iter().flat_map(|file| split(file)).collect()
    }

    /// A checksum of the functions with these names, for whatever must be made again when they change.
    pub fn checksum_of(&self, names: &[&str]) -> String {
        let named =
            self.functions().into_iter().filter(|function| names.contains(&function.name.as_str()));
        checksum(&named.map(|function| function.statement).collect::<String>())
    }
}

fn split(file: &str) -> Vec<Function> {
    let code = format!("\n{}", without_comments(file));
    let mut functions = Vec::new();
    for definition in code.split("\nCREATE FUNCTION ").skip(1) {
        functions.push(Function {
            name: definition.chars().take_while(|&character| character != '(').collect(),
            statement: format!("CREATE OR REPLACE FUNCTION {}", definition.trim_end()),
        });
    }
    functions
}

/// Our own SQL without its comment lines and blank lines. That is what gets installed and compared,
/// so rewording a comment changes nothing in a database.
pub fn without_comments(sql: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("--");
    sql.lines().filter(is_code).flat_map(|line| [line, "\n"]).collect()
}

pub(super) fn checksum(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..12])
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "-- Two functions.\n\nCREATE FUNCTION a() AS $$\n    -- Why.\n    one\n$$;\n\n-- What.\nCREATE FUNCTION b(n int) two;\n";

    #[test]
    fn only_a_change_to_its_code_changes_a_function() {
        let functions = split(FILE);
        assert_eq!((&*functions[0].name, &*functions[1].name), ("a", "b"));
        assert_eq!(
            split(&FILE.replace("Why.", "Because.\n\n-- More.").replace('\n', "\r\n")),
            functions
        );

        let changed = split(&FILE.replace("one", "three"));
        assert_ne!(changed[0].checksum(), functions[0].checksum());
        assert_eq!(changed[1], functions[1]);
    }
}
