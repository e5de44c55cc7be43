//! These are forms and their inputs.

use actix_web::HttpRequest;
use maud::{Markup, html};
use subtle::ConstantTimeEq;

use crate::browser::is_cross_site;
use crate::fields::{Fields, Mistake};
use crate::parts::text::sentence;

/// Makes the forms that change something. Each proves with the token that it comes from this session.
pub(crate) struct Forms {
    pub token: String,
}

impl Forms {
    /// Whether a form is one of this session's, and was posted from one of its own pages.
    pub(crate) fn is_own(&self, request: &HttpRequest, fields: &Fields) -> bool {
        let token = fields.get("form_token").unwrap_or_default();
        !is_cross_site(request) && token.as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    /// A form that is posted to the address of its own page.
    pub(crate) fn post(&self, content: Markup) -> Markup {
        html! { form.card.stack method="post" novalidate { (hidden(&[("form_token", &self.token)])) (content) } }
    }

    /// A button that posts hidden fields to a path.
    pub(crate) fn button(&self, path: &str, label: &str, fields: &[(&str, &str)]) -> Markup {
        html! {
            form method="post" action=(path) {
                (hidden(&[("form_token", &self.token)])) (hidden(fields))
                button { (label) }
            }
        }
    }
}

pub(crate) fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in fields { input type="hidden" name=(name) value=(value); } }
}

/// A form that asks for the same page again, with its inputs as the query string.
pub(crate) fn search(inputs: Markup, button: &str) -> Markup {
    html! { form.search.card { (inputs) div.submit { button.primary { (button) } } } }
}

/// The button that ends a form, and a link that leaves the form.
pub(crate) fn submit(label: &str, is_dangerous: bool, cancel: &str) -> Markup {
    html! {
        div.actions {
            button.primary[!is_dangerous].danger[is_dangerous] { (label) }
            a.button href=(cancel) { "Cancel" }
        }
    }
}

/// Makes inputs that hold what was typed, with a mistake marked beside its own.
pub(crate) struct Inputs<'a> {
    pub typed: &'a Fields,
    pub mistake: Option<&'a Mistake>,
}

impl Inputs<'_> {
    /// The mistake, if it is about none of the form's `fields`.
    pub(crate) fn other_mistake(&self, fields: &[&str]) -> Markup {
        let other = self.mistake.filter(|mistake| !fields.contains(&mistake.field.as_str()));
        html! { @if let Some(mistake) = other { p.notice.bad role="alert" { (sentence(&mistake.problem)) } } }
    }

    pub(crate) fn text(&self, label: &str, name: &str, example: &str, hint: &str) -> Markup {
        self.line(label, name, example, hint, false)
    }

    /// The script adds the viewer's zone to a time that is typed without one.
    pub(crate) fn time(&self, label: &str, name: &str, example: &str, hint: &str) -> Markup {
        self.line(label, name, example, hint, true)
    }

    /// The fields `since` and `until` of a search.
    pub(crate) fn period(&self) -> Markup {
        html! { (self.time("Since", "since", "2h", "")) (self.time("Until", "until", "2026-12-01 09:00", "")) }
    }

    fn line(&self, label: &str, name: &str, example: &str, hint: &str, is_time: bool) -> Markup {
        let is_wrong = self.is_wrong(name);
        let input = html! {
            input #(name) name=(name) class=[is_time.then_some("time")] value=[self.typed.exact(name)] placeholder=(example) autofocus[is_wrong]
                aria-invalid=(is_wrong) aria-describedby={ (name) "-note" } autocapitalize="off" spellcheck="false";
        };
        self.labelled(label, name, hint, input)
    }

    pub(crate) fn lines(&self, label: &str, name: &str, example: &str, hint: &str) -> Markup {
        self.labelled(label, name, hint, self.text_area(name, example, false))
    }

    /// Lines of JSON or the like.
    pub(crate) fn code(&self, label: &str, name: &str, example: &str, hint: &str) -> Markup {
        self.labelled(label, name, hint, self.text_area(name, example, true))
    }

    fn text_area(&self, name: &str, example: &str, is_code: bool) -> Markup {
        let (is_wrong, rows) = (self.is_wrong(name), if is_code { 4 } else { 2 });
        html! {
            textarea #(name) .code[is_code] name=(name) rows=(rows) placeholder=(example) autofocus[is_wrong]
                aria-invalid=(is_wrong) aria-describedby={ (name) "-note" } autocapitalize="off" spellcheck="false" {
                // A browser drops a line break that comes first, so the text's own must not.
                "\n" (self.typed.exact(name).unwrap_or_default())
            }
        }
    }

    /// Each choice is a value and its label.
    pub(crate) fn select(&self, label: &str, name: &str, choices: &[(&str, &str)]) -> Markup {
        self.select_with_hint(label, name, choices, "")
    }

    pub(crate) fn select_with_hint(
        &self,
        label: &str,
        name: &str,
        choices: &[(&str, &str)],
        hint: &str,
    ) -> Markup {
        self.select_of(
            label,
            name,
            hint,
            html! { @for (value, label) in choices { (self.option(name, value, label)) } },
        )
    }

    pub(crate) fn select_of(&self, label: &str, name: &str, hint: &str, options: Markup) -> Markup {
        let is_wrong = self.is_wrong(name);
        let input = html! {
            select #(name) name=(name) autofocus[is_wrong] aria-invalid=(is_wrong) aria-describedby={ (name) "-note" } { (options) }
        };
        self.labelled(label, name, hint, input)
    }

    pub(crate) fn option(&self, name: &str, value: &str, label: &str) -> Markup {
        html! { option value=(value) selected[self.typed.exact(name) == Some(value)] { (label) } }
    }

    pub(crate) fn checkboxes(&self, legend: &str, name: &str, values: &[String]) -> Markup {
        self.fieldset(legend, name, html! {
            div.choices {
                @for value in values {
                    label {
                        input type="checkbox" name=(name) value=(value) checked[self.typed.every(name).any(|ticked| ticked == value)];
                        code { (value) }
                    }
                }
            }
        })
    }

    /// Each choice is a value, its label, and what to say about it. The first is the default.
    pub(crate) fn radios(
        &self,
        legend: &str,
        name: &str,
        choices: &[(&str, &str, &str)],
    ) -> Markup {
        let chosen = self.typed.exact(name).or(choices.first().map(|(value, ..)| *value));
        self.fieldset(legend, name, html! {
            div.choices {
                @for (value, label, about) in choices {
                    label {
                        input type="radio" name=(name) value=(value) checked[chosen == Some(value)];
                        span { (label) " " span.muted { (about) } }
                    }
                }
            }
        })
    }

    pub(crate) fn fieldset(&self, legend: &str, name: &str, content: Markup) -> Markup {
        html! { fieldset.field aria-describedby={ (name) "-note" } { legend { (legend) } (content) (self.note(name, "")) } }
    }

    /// Whether an input has a value or a mistake, and so must not be folded away.
    pub(crate) fn is_used(&self, name: &str) -> bool {
        self.typed.get(name).is_some() || self.is_wrong(name)
    }

    pub(crate) fn is_wrong(&self, name: &str) -> bool {
        self.mistake.is_some_and(|mistake| mistake.field == name)
    }

    fn labelled(&self, label: &str, name: &str, hint: &str, input: Markup) -> Markup {
        html! { div.field { label for=(name) { (label) } (input) (self.note(name, hint)) } }
    }

    fn note(&self, name: &str, hint: &str) -> Markup {
        html! {
            @match self.mistake {
                Some(mistake) if mistake.field == name => {
                    p.note.bad id={ (name) "-note" } role="alert" { (sentence(&mistake.problem)) }
                }
                _ => p.note id={ (name) "-note" } { (hint) },
            }
        }
    }
}
