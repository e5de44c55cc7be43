//! This page asks for the console's token.

use maud::{Markup, html};

use crate::console::layout::frame;
use crate::parts::frame::Page;

pub(in crate::console) fn sign_in(problem: Option<&str>) -> Markup {
    let form = html! {
        form.card.stack method="post" action="/console/sign-in" {
            div.field {
                label for="token" { "Console token" }
                input #token type="password" name="token" required autofocus autocomplete="current-password";
                @if let Some(problem) = problem { p.note.bad role="alert" { (problem) } }
            }
            div.actions { button.primary { "Sign in" } }
        }
    };
    frame(None).around(Page::new("", "Sign in", form), None)
}
