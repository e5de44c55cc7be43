//! This file translates a `request_transform`. What is the same for every event becomes a key of the destination, and
//! the rest becomes the columns of a `transform`.

use percent_encoding::percent_decode_str;

use super::kriti::{self, Piece, Untranslatable, Value};
use super::metadata::Part;
use super::sql::{self, SqlWriter};

type Result<T> = std::result::Result<T, Untranslatable>;

#[derive(Default)]
pub(super) struct Request {
    pub method: Option<String>,
    /// Whether `url` takes the place of the trigger's webhook. Otherwise it follows that.
    pub replaces_webhook: bool,
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// The trigger's own headers that are not to be sent.
    pub removed_headers: Vec<String>,
    /// SQL for the body, unless that is the event.
    pub body: Option<String>,
    /// SQL for each other column, with its name.
    pub columns: Vec<String>,
}

impl Request {
    /// `webhook` is the trigger's, if the metadata spells it out.
    pub(super) fn translate(
        transform: &Part,
        webhook: Option<&str>,
        writer: &SqlWriter,
    ) -> Result<Self> {
        let mut request = Self::default();
        if let Some(method) = transform.get("method") {
            request.method = Some(text(&method)?.to_uppercase()).filter(|method| method != "POST");
        }
        let mut query = Vec::new();
        if let Some(url) = transform.get("url") {
            query = request.add_url(kriti::text(text(&url)?)?, webhook, writer)?;
        }
        // These replace a query in the URL.
        match &transform.get("query_params") {
            Some(params) if let Ok(template) = params.text() => {
                query = parameters(kriti::text(template.trim_start_matches('?'))?, writer)?;
            }
            Some(params) if !params.node.entries().is_empty() => query = filled(params, writer)?,
            _ => {}
        }
        if !query.is_empty() {
            request.columns.push(format!("{} AS query", sql::object(query)));
        }
        request.add_body(transform.get("body"), writer)?;
        if let Some(content_type) = transform.get("content_type") {
            request.set_header("content-type", text(&content_type)?);
        }
        if let Some(headers) = transform.get("request_headers") {
            request.add_headers(&headers, writer)?;
        }
        Ok(request)
    }

    /// Takes the URL's fixed start and its path, and returns the parameters of its query.
    fn add_url(
        &mut self,
        mut url: Vec<Piece>,
        webhook: Option<&str>,
        writer: &SqlWriter,
    ) -> Result<Vec<(String, String)>> {
        self.replaces_webhook = url.first() != Some(&Piece::Filled(Value::BaseUrl));
        if !self.replaces_webhook {
            url.remove(0);
        }
        let mut halves = split(url, '?').into_iter();
        let segments = split(halves.next().unwrap_or_default(), '/');
        let is_fixed = |segment: &&Vec<Piece>| fixed(segment).is_some();
        let (start, path) = segments.split_at(segments.iter().take_while(is_fixed).count());
        self.url = Vec::from_iter(start.iter().filter_map(|segment| fixed(segment))).join("/");

        // `https:`, an empty segment and the host come before a path.
        let starts_path = match (self.replaces_webhook, start.len()) {
            (true, segments) => segments >= 3,
            (false, 0) => webhook.is_some_and(|webhook| webhook.ends_with('/')),
            (false, _) => true,
        };
        if !starts_path {
            return Err("a field in its URL that could change the host".into());
        }
        if path.iter().any(Vec::is_empty) {
            return Err("a URL that ends in a slash after a field".into());
        }
        if !path.is_empty() {
            let segments: Vec<_> =
                path.iter().map(|it| writer.text(&decoded(it))).collect::<Result<_>>()?;
            self.columns.push(format!("ARRAY[{}] AS path", segments.join(", ")));
        }
        parameters(Vec::from_iter(halves).join(&Piece::Fixed("?".into())), writer)
    }

    fn add_body(&mut self, body: Option<Part>, writer: &SqlWriter) -> Result<()> {
        let json = |template: &Part| -> Result<String> {
            let value = kriti::value(text(template)?)?;
            let may_be_missing = matches!(value, Value::Field(_) | Value::Either(..));
            let sql = writer.json(&value)?;
            Ok(if may_be_missing { format!("coalesce({sql}, 'null')") } else { sql })
        };
        let Some(body) = body else {
            // Hasura sends the event even with a GET.
            self.body = (self.method.as_deref() == Some("GET")).then(|| writer.event.into());
            return Ok(());
        };
        let part =
            |key| body.get(key).ok_or_else(|| Untranslatable(format!("a body with no `{key}`")));
        self.body = Some(match body.get("action").as_ref().map(text).transpose()? {
            // Version 1 has only the template.
            None => json(&body)?,
            Some("transform") => json(&part("template")?)?,
            Some("remove") if matches!(self.method.as_deref(), Some("GET" | "DELETE")) => {
                "NULL::text".into()
            }
            Some("remove") => "''::text".into(),
            Some("x_www_form_urlencoded") => {
                self.set_header("content-type", "application/x-www-form-urlencoded");
                sql::form(filled(&part("form_template")?, writer)?)
            }
            Some(_) => return Err("a body's `action` that is not known".into()),
        });
        Ok(())
    }

    fn add_headers(&mut self, headers: &Part, writer: &SqlWriter) -> Result<()> {
        let removed = headers.get("remove_headers").and_then(|names| names.items().ok());
        for name in removed.unwrap_or_default() {
            self.removed_headers.push(text(&name)?.into());
        }
        let mut varying = Vec::new();
        for (name, value) in
            headers.get("add_headers").as_ref().map(templates).transpose()?.unwrap_or_default()
        {
            match fixed(&value) {
                Some(value) => self.set_header(&name, &value),
                None => varying.push((name, writer.text(&value)?)),
            }
        }
        if !varying.is_empty() {
            self.columns.push(format!("{} AS headers", sql::object(varying)));
        }
        Ok(())
    }

    fn set_header(&mut self, name: &str, value: &str) {
        self.headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
        self.headers.push((name.into(), value.into()));
        self.removed_headers.push(name.into());
    }
}

fn text(part: &Part) -> Result<&str> {
    part.text().or(Err("a list or keys in place of a text".into()))
}

/// Reads a map of templates.
fn templates(map: &Part) -> Result<Vec<(String, Vec<Piece>)>> {
    let read = |name: &String| {
        let value = map.get(name).map_or(Ok(Vec::new()), |value| kriti::text(text(&value)?))?;
        Ok((fixed(&kriti::text(name)?).ok_or("a name that is not fixed")?, value))
    };
    map.node.entries().iter().map(|entry| read(&entry.key)).collect()
}

/// The same, with SQL for each value.
fn filled(map: &Part, writer: &SqlWriter) -> Result<Vec<(String, String)>> {
    templates(map)?.into_iter().map(|(name, value)| Ok((name, writer.text(&value)?))).collect()
}

/// Reads `name=value&name=value`.
fn parameters(query: Vec<Piece>, writer: &SqlWriter) -> Result<Vec<(String, String)>> {
    let mut parameters: Vec<(String, String)> = Vec::new();
    let query = split(query, '+').join(&Piece::Fixed(" ".into()));
    for parameter in split(query, '&').into_iter().filter(|parameter| !parameter.is_empty()) {
        let sides = split(parameter, '=');
        let name = fixed(&decoded(&sides[0])).ok_or("a parameter's name that is not fixed")?;
        let value = writer.text(&decoded(&sides[1..].join(&Piece::Fixed("=".into()))))?;
        if parameters.iter().any(|(earlier, _)| *earlier == name) {
            return Err("a parameter that is there twice".into());
        }
        parameters.push((name, value));
    }
    Ok(parameters)
}

fn fixed(pieces: &[Piece]) -> Option<String> {
    let text =
        |piece: &Piece| if let Piece::Fixed(text) = piece { Some(text.clone()) } else { None };
    pieces.iter().map(text).collect()
}

/// Splits a template where its fixed text has the separator. There is always at least one part.
fn split(pieces: Vec<Piece>, separator: char) -> Vec<Vec<Piece>> {
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for piece in pieces {
        let Piece::Fixed(text) = piece else {
            part.push(piece);
            continue;
        };
        for (index, text) in text.split(separator).enumerate() {
            if index > 0 {
                parts.push(std::mem::take(&mut part));
            }
            part.extend((!text.is_empty()).then(|| Piece::Fixed(text.into())));
        }
    }
    parts.push(part);
    parts
}

/// The engine encodes each part of a URL, so the template must not.
fn decoded(pieces: &[Piece]) -> Vec<Piece> {
    let plain = |piece: &Piece| match piece {
        Piece::Fixed(text) => Piece::Fixed(percent_decode_str(text).decode_utf8_lossy().into()),
        Piece::Filled(Value::Escaped(inner)) => Piece::Filled((**inner).clone()),
        other => other.clone(),
    };
    pieces.iter().map(plain).collect()
}
