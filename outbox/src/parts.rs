//! A transform can decide more of a request than its body.

/// What a transform has returned beside the body. All of it is a row's text, and is yet to be checked.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Parts {
    pub body: BodyKind,
    pub method: Option<String>,
    pub content_type: Option<String>,
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    /// For a queue: the partition key, message group or routing key.
    pub key: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    #[default]
    Json,
    Text,
    /// The request has no body.
    Absent,
}

impl Parts {
    /// The memory that its texts take.
    pub fn size(&self) -> usize {
        let pairs = self.query.iter().chain(&self.headers).flat_map(|(name, value)| [name, value]);
        let single = [&self.method, &self.content_type, &self.key].into_iter().flatten();
        single.chain(&self.path).chain(pairs).map(|text| text.len() + size_of::<String>()).sum()
    }
}
