//! The rules of style that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

use crate::support::*;

/// A path's segments. That of a module starts with `crate`.
type Segments = Vec<String>;

/// What one file says of other modules.
#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// The paths that it imports or spells out. A re-export only passes a name on, and is not among them.
    uses: Vec<Segments>,
}

impl Module {
    fn add(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add(&step.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|one| self.add(one, path.clone(), is_reexport));
            }
            UseTree::Glob(_) => return self.uses.push(path),
            UseTree::Name(one) => (&one.ident, None),
            UseTree::Rename(one) => (&one.ident, Some(one.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if !is_reexport {
            self.uses.push(path.clone());
        }
        self.aliases.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path);
    }
}

impl Visit<'_> for Module {
    /// An inline module holds tests, which may use anything.
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.content.is_none() {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add(&item.tree, Vec::new(), !matches!(item.vis, Visibility::Inherited));
    }

    /// The path in `pub(in crate::portal)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = Vec::from_iter(path.segments.iter().map(|one| one.ident.to_string()));
        // A variable may have the name of a module.
        if !matches!(&segments[..], [name] if !self.aliases.contains_key(name)) {
            self.uses.push(segments);
        }
        visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    /// Reads a module, and all those below it.
    fn read(&mut self, src: &Path, name: Segments) {
        let path = src.join(name[1..].join("/"));
        let files = match name.len() {
            1 => [src.join("lib.rs"), src.join("main.rs")],
            _ => [path.with_extension("rs"), path.join("mod.rs")],
        };
        let text = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap();
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&text).unwrap());
        for child in &module.children {
            self.read(src, [&name[..], std::slice::from_ref(child)].concat());
        }
        self.0.insert(name, module);
    }

    /// The module that defines what a path in the module `from` names, unless another crate does.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let module = &self.0[&at];
            match (segment.as_str(), module.aliases.get(segment)) {
                ("self", _) => {}
                ("crate", _) => at.truncate(1),
                ("super", _) => _ = at.pop(),
                _ if module.children.contains(segment) => at.push(segment.clone()),
                (_, Some(alias)) if alias[0] == *segment => return None,
                (_, Some(alias)) => {
                    return self.resolve(&at, &[alias, &path[index + 1..]].concat());
                }
                _ => break,
            }
        }
        Some(at)
    }

    fn imports(&self, from: &Segments) -> BTreeSet<Segments> {
        let found = self.0[from].uses.iter().filter_map(|path| self.resolve(from, path));
        found.filter(|module| module != from).collect()
    }

    /// Follows every import from the end of `trail`, and returns those that lead back into it.
    fn circles(&self, trail: &[Segments], seen: &mut BTreeSet<Segments>) -> Vec<String> {
        let (last, earlier) = trail.split_last().unwrap();
        if let Some(start) = earlier.iter().position(|module| module == last) {
            let names = Vec::from_iter(trail[start..].iter().map(|module| module.join("::")));
            return vec![names.join(" -> ")];
        }
        if !seen.insert(last.clone()) {
            return Vec::new();
        }
        let follow = |next| self.circles(&[trail, &[next]].concat(), seen);
        self.imports(last).into_iter().flat_map(follow).collect()
    }
}

fn import_circles(src: &Path) -> Vec<String> {
    let (mut all, mut seen) = (Crate::default(), BTreeSet::new());
    all.read(src, vec!["crate".into()]);
    all.0.keys().flat_map(|name| all.circles(std::slice::from_ref(name), &mut seen)).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut circles = Vec::new();
    for entry in project_path("").read_dir().unwrap().map(Result::unwrap) {
        let src = entry.path().join("src");
        if src.exists() {
            for circle in import_circles(&src) {
                circles.push(format!("{}: {circle}", entry.file_name().display()));
            }
        }
    }
    assert!(
        circles.is_empty(),
        "move what these share to a file of its own:\n{}",
        circles.join("\n")
    );
}

#[test]
fn a_circle_is_found_through_reexports_and_nested_trees() {
    let src = tempfile::tempdir().unwrap();
    let write = |file, text| std::fs::write(src.path().join(file), text).unwrap();
    std::fs::create_dir(src.path().join("b")).unwrap();
    write("lib.rs", "mod a; mod b; pub use a::A as Renamed;");
    write("a.rs", "use crate::{b::{self, C}}; pub struct A(C);");
    write("b/mod.rs", "mod c; mod d; pub use c::C; pub use self::d::D;");
    write("b/c.rs", "use super::D; pub struct C(D);");
    write("b/d.rs", "pub struct D;");
    assert_eq!(import_circles(src.path()), [""; 0]);

    write("b/d.rs", "pub struct D(Box<crate::Renamed>);");
    assert_eq!(import_circles(src.path()), ["crate::a -> crate::b::c -> crate::b::d -> crate::a"]);
}

/// The crates of the workspace that a crate depends on, directly or through others.
fn crates_below(name: &str) -> BTreeSet<String> {
    let manifest = std::fs::read_to_string(project_path(&format!("{name}/Cargo.toml"))).unwrap();
    let mut below = BTreeSet::new();
    for line in manifest.lines().filter_map(|line| line.strip_prefix("graphpg-events-")) {
        let dependency = line.split(['.', ' ']).next().unwrap();
        below.extend(crates_below(dependency));
        below.insert(dependency.to_owned());
    }
    below
}

#[test]
fn what_only_reads_the_settings_depends_on_no_claimer_scheduler_or_sweeper() {
    for name in ["config", "admin", "web"] {
        let below = crates_below(name);
        assert!(below.contains("settings"), "the dependencies of {name} were not found");
        for actor in ["claimer", "scheduler", "sweeper"] {
            assert!(
                !below.contains(actor),
                "{name} depends on {actor}: move what it needs to `settings`"
            );
        }
    }
}
