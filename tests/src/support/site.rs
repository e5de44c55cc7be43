//! A visitor to the console or the portal that has no browser.

use reqwest::blocking::{Client, RequestBuilder};

#[derive(Clone)]
pub(crate) struct Visitor {
    /// The scheme and the host.
    pub origin: String,
    /// The last `set-cookie` of its sign-in, or empty.
    pub cookie: String,
    /// Another that it has been given since.
    pub other_cookie: String,
}

pub(crate) struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Each text between `before` and the next quote, as a browser reads it.
    pub(crate) fn attributes(&self, before: &str) -> Vec<String> {
        let values = self.text.split(before).skip(1);
        values.map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
    }

    /// Each text between `before` and the next tag, as a browser reads it.
    pub(crate) fn texts(&self, before: &str) -> Vec<String> {
        self.text
            .split(before)
            .skip(1)
            .map(|rest| unescaped(rest.split('<').next().unwrap()))
            .collect()
    }

    /// The address of the link with this text.
    #[track_caller]
    pub(crate) fn link(&self, text: &str) -> String {
        let (before, _) = self.text.split_once(&format!(">{text}</a>")).expect(&self.text);
        attribute(before.rsplit('<').next().unwrap(), "href").unwrap()
    }

    /// What the next page will say of an action.
    #[track_caller]
    pub(crate) fn receipt(&self) -> String {
        let cookie = self.header("set-cookie").strip_prefix("graphpg_receipt=").expect(&self.text);
        let url = reqwest::Url::parse(&format!("x:?={}", cookie.split(';').next().unwrap()));
        url.unwrap().query_pairs().next().unwrap().1.into()
    }

    /// What a browser would send for the inputs and text areas of the page's main form.
    #[track_caller]
    fn form(&self) -> Vec<(String, String)> {
        let (_, form) = self.text.split_once("method=\"post\" novalidate").expect(&self.text);
        let mut fields = Vec::new();
        for part in form.split("</form>").next().unwrap().split('<') {
            let (tag, text) = part.split_once('>').unwrap();
            let value = if tag.starts_with("textarea") {
                unescaped(text.strip_prefix('\n').unwrap_or(text))
            } else if tag.starts_with("input")
                && (!(tag.contains("checkbox") || tag.contains("\"radio\""))
                    || tag.ends_with(" checked"))
            {
                attribute(tag, "value").unwrap_or_default()
            } else {
                continue;
            };
            fields.push((attribute(tag, "name").unwrap(), value));
        }
        fields
    }

    pub(crate) fn form_token(&self) -> String {
        self.attributes("name=\"form_token\" value=\"").remove(0)
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(unescaped(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?))
}

pub(crate) fn without_tags(html: &str) -> String {
    html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect()
}

fn unescaped(html: &str) -> String {
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

impl Visitor {
    pub(crate) fn stranger(origin: &str) -> Self {
        Self { origin: origin.into(), cookie: String::new(), other_cookie: String::new() }
    }

    /// The same visitor, with the cookie that an answer has set.
    pub(crate) fn with_cookie_of(&self, answer: &Answer) -> Self {
        Self { cookie: answer.header("set-cookie").into(), ..self.clone() }
    }

    pub(crate) fn also_with_cookie_of(self, answer: &Answer) -> Self {
        Self { other_cookie: answer.header("set-cookie").into(), ..self }
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.send(|client, url| client.get(url), path)
    }

    pub(crate) fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        self.post_from("same-origin", path, fields)
    }

    /// Posts the main form of the page that `path` has shown, with these fields typed over its own.
    #[track_caller]
    pub(crate) fn submit(&self, path: &str, page: &Answer, typed: &[(&str, &str)]) -> Answer {
        let form = page.form();
        let mut fields = Vec::from_iter(form.iter().map(|(name, value)| (&**name, &**value)));
        fields.retain(|(name, _)| typed.iter().all(|(edited, _)| edited != name));
        self.post(path, &[&fields, typed].concat())
    }

    pub(crate) fn post_from(&self, site: &str, path: &str, fields: &[(&str, &str)]) -> Answer {
        self.send(|client, url| client.post(url).header("sec-fetch-site", site).form(fields), path)
    }

    /// Every page that links lead to from `path`, with its address.
    pub(crate) fn crawl(&self, path: &str) -> Vec<(String, Answer)> {
        let mut pages: Vec<(String, Answer)> = Vec::new();
        let mut links = vec![path.to_owned()];
        while let Some(link) = links.pop() {
            if link.starts_with(path) && !pages.iter().any(|(seen, _)| *seen == link) {
                let page = self.get(&link);
                assert_eq!(page.status, 200, "{link}: {}", page.text);
                // The page to go back to makes no other page of it.
                links.extend(
                    page.attributes(" href=\"")
                        .iter()
                        .map(|link| link.split("&back=").next().unwrap().to_owned()),
                );
                pages.push((link, page));
            }
        }
        pages
    }

    fn send(&self, request: impl FnOnce(&Client, String) -> RequestBuilder, path: &str) -> Answer {
        let client = Client::builder()
            .no_proxy()
            .timeout(super::PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        let request = request(&client.build().unwrap(), format!("{}{path}", self.origin));
        let cookies = [&self.cookie, &self.other_cookie].map(|it| it.split(';').next().unwrap());
        let response = request.header("cookie", cookies.join("; ")).send().unwrap();
        Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().unwrap(),
        }
    }
}
