//! The frame around every page, and the pieces that pages share.

use maud::{DOCTYPE, Markup, html};

use super::{Visit, actions};

const SECTIONS: [(&str, &str); 4] = [
    ("Overview", "/console"),
    ("Events", "/console/events"),
    ("Messages", "/console/messages"),
    ("Endpoints", "/console/endpoints"),
];

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · graphpg-events" }
                link rel="stylesheet" href="/console/style.css";
                link rel="icon" href="/console/icon.svg";
            }
            body { (body) }
        }
    }
}

pub(super) fn sign_in(problem: Option<&str>) -> Markup {
    let form = html! {
        main.sign-in {
            form.card method="post" action="/console/sign-in" {
                h1 { img src="/console/icon.svg" alt=""; "graphpg-events" }
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                label { "Console token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                button.primary type="submit" { "Sign in" }
            }
        }
    };
    document("Sign in", form)
}

pub(super) fn frame(visit: &Visit<'_>, title: &str, content: Markup) -> Markup {
    let body = html! {
        header {
            a.brand href="/console" { img src="/console/icon.svg" alt=""; "graphpg-events" }
            nav {
                @for (name, path) in SECTIONS { a href=(path) aria-current=[(name == title).then_some("page")] { (name) } }
            }
            (button(visit, "sign-out", "Sign out", &[]))
        }
        main {
            h1 { (title) }
            @if let Some(receipt) = actions::receipt(visit) { p.notice role="status" { (receipt) } }
            (content)
        }
    };
    document(title, body)
}

pub(super) fn button(
    visit: &Visit<'_>,
    action: &str,
    label: &str,
    fields: &[(&str, &str)],
) -> Markup {
    html! {
        form.action method="post" action={ "/console/" (action) } {
            @for (name, value) in [("form_token", &*visit.session.form_token), ("back", &visit.here)].iter().chain(fields) {
                input type="hidden" name=(name) value=(value);
            }
            button type="submit" { (label) }
        }
    }
}

pub(super) fn pause_button(visit: &Visit<'_>, name: &str, is_paused: bool) -> Markup {
    let (action, label) = if is_paused { ("resume", "Resume") } else { ("pause", "Pause") };
    button(visit, action, label, &[("name", name)])
}

pub(super) fn link(
    path: &str,
    query: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

pub(super) fn field(visit: &Visit<'_>, label: &str, name: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=[visit.fields.get(name)] placeholder=(hint); } }
}

/// Each cell carries its column's title, which a narrow screen shows beside it.
pub(super) fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    if_empty: &str,
) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if rows.is_empty() {
            p.card.empty { (if_empty) }
        } @else {
            div.card.scroll { table {
                thead { tr { @for title in titles { th scope="col" { (title) } } } }
                tbody { @for row in rows { tr { @for (title, cell) in titles.iter().zip(row) { td data-title=(title) { (cell) } } } } }
            } }
        }
    }
}
