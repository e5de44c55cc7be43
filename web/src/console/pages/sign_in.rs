//! This page asks for the console's token.

use maud::{Markup, html};

use crate::console::layout::document;

pub(in crate::console) fn sign_in(problem: Option<&str>) -> Markup {
    let form = html! {
        main.sign-in {
            form.card method="post" action="/console/sign-in" {
                h1 { img src="/console/icon.svg" alt=""; "graphpg-events" }
                @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
                label {
                    "Console token"
                    input type="password" name="token" required autofocus autocomplete="current-password";
                }
                button.primary type="submit" { "Sign in" }
            }
        }
    };
    document("Sign in", form)
}
