//! This is the frame around every page: its head, the bar at its top, and the receipt of an action.

use actix_web::http::StatusCode;
use maud::{DOCTYPE, Markup, html};

/// What a site makes of a request.
pub(crate) enum Outcome {
    Show(Page),
    /// An action is done. The browser goes on to an address, and is told there what happened.
    Done {
        go_to: String,
        receipt: String,
    },
}

/// A page, before its frame is put around it.
pub(crate) struct Page {
    pub title: String,
    /// The label of the navigation's link that it belongs under.
    pub section: &'static str,
    /// What stands beside the title.
    pub actions: Markup,
    pub content: Markup,
    pub status: StatusCode,
}

impl Page {
    pub(crate) fn new(section: &'static str, title: impl Into<String>, content: Markup) -> Self {
        Self { title: title.into(), section, actions: html! {}, content, status: StatusCode::OK }
    }

    pub(crate) fn with_actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    /// Marks it as the answer to a form with a mistake, if it is that.
    pub(crate) fn refusing(self, has_mistake: bool) -> Self {
        if has_mistake { Self { status: StatusCode::UNPROCESSABLE_ENTITY, ..self } } else { self }
    }
}

impl From<Page> for Outcome {
    fn from(page: Page) -> Self {
        Self::Show(page)
    }
}

pub(crate) struct Frame<'a> {
    /// The path under which the site's assets are served.
    pub root: &'static str,
    pub name: &'a str,
    /// The address of the image beside the name.
    pub logo: Option<&'a str>,
    /// The address of a style sheet that changes the colours.
    pub theme: Option<&'a str>,
    /// The labels and addresses of the navigation.
    pub links: Vec<(&'static str, String)>,
    /// What stands at the end of the bar.
    pub corner: Markup,
}

impl Frame<'_> {
    pub(crate) fn around(&self, page: Page, receipt: Option<&str>) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (page.title) " · " (self.name) }
                    link rel="stylesheet" href={ (self.root) "/style.css" };
                    @if let Some(theme) = self.theme { link rel="stylesheet" href=(theme); }
                    link rel="icon" href=(self.logo.map_or(format!("{}/icon.svg", self.root), String::from));
                    script defer src={ (self.root) "/script.js" } {}
                }
                body {
                    header {
                        a.skip href="#main" { "Skip to the content" }
                        span.brand {
                            @if let Some(logo) = self.logo { img src=(logo) alt=""; }
                            span { (self.name) }
                        }
                        @if !self.links.is_empty() { (links("Sections", &self.links, page.section)) }
                        (self.corner)
                    }
                    main #main {
                        div.heading { h1 { (page.title) } div.actions { (page.actions) } }
                        (page.content)
                        // It floats, so that nothing moves under a pointer that is about to click again.
                        @if let Some(receipt) = receipt { p.receipt role="status" { (receipt) } }
                    }
                }
            }
        }
    }
}

/// A row of links, of which the one with the label `current` is marked.
pub(crate) fn links(name: &str, links: &[(&str, String)], current: &str) -> Markup {
    html! {
        nav aria-label=(name) {
            @for (label, address) in links {
                a href=(address) aria-current=[(*label == current).then_some("page")] { (label) }
            }
        }
    }
}

/// The part of a page that the script reads again and again, for as long as it `is_changing`.
pub(crate) fn live(is_changing: bool, content: Markup) -> Markup {
    html! { div #live .stack data-changing[is_changing] { (content) } }
}
