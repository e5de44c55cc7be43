//! The signature schemes of `webhooks.signatures`, and that of a destination's `signature`.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphpg_events_dispatcher::{Route, RouteOptions};
use graphpg_events_signer::{Algorithm, Scheme};

use crate::error::Mistake;
use crate::values::Text;
use crate::{file, rules};

const MAX_SCHEMES: usize = 100;

/// Every scheme that an endpoint can name.
pub(crate) fn for_endpoints(
    own: BTreeMap<String, file::Scheme>,
    options: RouteOptions,
) -> Result<BTreeMap<String, Arc<Scheme>>, Mistake> {
    rules::check_count("signatures", own.len(), MAX_SCHEMES)?;
    let mut schemes = BTreeMap::new();
    for name in Scheme::BUILT_IN {
        schemes.extend(Scheme::built_in(name).map(|scheme| (name.to_owned(), Arc::new(scheme))));
    }
    for (name, keys) in own {
        let scheme = check_name(&name)
            .and_then(|()| own_scheme(keys, options))
            .map_err(|mistake| mistake.under(&["signatures", &name]))?;
        schemes.insert(name, Arc::new(scheme));
    }
    Ok(schemes)
}

pub(crate) fn for_destination(keys: file::Signature) -> Result<Arc<Scheme>, Mistake> {
    let scheme = match keys {
        file::Signature::BuiltIn(Text(name)) => Scheme::built_in(&name).ok_or_else(|| {
            let names = Scheme::BUILT_IN.join(", ");
            Mistake::at(&[], format!("use one of {names}, or give header, signed and value"))
        }),
        file::Signature::Own(keys) => own_scheme(keys, RouteOptions::default()),
    };
    scheme.map(Arc::new).map_err(|mistake| mistake.under(&["signature"]))
}

fn check_name(name: &str) -> Result<(), Mistake> {
    if Scheme::BUILT_IN.iter().any(|built_in| name.eq_ignore_ascii_case(built_in)) {
        return Err(Mistake::at(&[], "a built-in scheme has this name: rename it"));
    }
    rules::check_name(name)
}

fn own_scheme(keys: file::Scheme, options: RouteOptions) -> Result<Scheme, Mistake> {
    let file::Scheme { header: Text(header), signed: Text(signed), value: Text(value), algorithm } =
        keys;
    Route::check_header(&header, "").map_err(|error| Mistake::at(&["header"], error))?;
    if options.reserves(&header) || header.eq_ignore_ascii_case("content-type") {
        let problem = format!("the header {header} has another use: choose a different one");
        return Err(Mistake::at(&["header"], problem));
    }
    let algorithm = match algorithm {
        Some(file::Algorithm::Sha1) => Algorithm::Sha1,
        Some(file::Algorithm::Sha256) | None => Algorithm::Sha256,
        Some(file::Algorithm::Sha512) => Algorithm::Sha512,
    };
    Scheme::new(&header, &signed, &value, algorithm).map_err(|error| Mistake::at(&[], error))
}
