//! What a trace says of an API, and how that is stored as attributes of the API's source.

use trace_vocabulary::{ApiKind, AttributeKey, Description, Role};

/// A [`Description`] that owns its text. The fields are explained there.
#[derive(Clone, Debug, PartialEq)]
pub struct ApiDescription {
    pub name: String,
    pub title: String,
    pub kind: ApiKind,
    pub queue_word: String,
    pub ranges_word: String,
    pub calls_report: String,
    pub ranges_report: String,
    pub gpu_ranges_report: String,
    pub own_gpu_reports: bool,
    pub never_shed: bool,
    pub pinned_memory: String,
    pub replayable_work: String,
    /// Each role, or `None` for one from a later version, with the starts of its functions' names.
    roles: Vec<(Option<Role>, Vec<String>)>,
}

/// An attribute's key, its place in a list or 0, and its value.
pub(crate) type TextAttribute = (AttributeKey, u8, String);

/// How a flag that is set is stored.
const TRUE: &str = "true";

/// The attributes that store a description. A field that is empty or false is left out.
pub(crate) fn to_attributes(api: &Description) -> Vec<TextAttribute> {
    let flag = |is_set| if is_set { TRUE } else { "" };
    let fields = [
        (AttributeKey::Title, api.title),
        (AttributeKey::Kind, api.kind.name()),
        (AttributeKey::QueueWord, api.queue_word),
        (AttributeKey::RangesWord, api.ranges_word),
        (AttributeKey::CallsReport, api.reports.calls),
        (AttributeKey::RangesReport, api.reports.ranges),
        (AttributeKey::GpuRangesReport, api.reports.gpu_ranges),
        (AttributeKey::OwnGpuReports, flag(api.own_gpu_reports)),
        (AttributeKey::NeverShed, flag(api.never_shed)),
        (AttributeKey::PinnedMemory, api.pinned_memory),
        (AttributeKey::ReplayableWork, api.replayable_work),
    ];
    let fields =
        fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, 0, text.into()));
    let roles = (1..=u8::MAX).zip(api.roles);
    fields
        .chain(roles.map(|(item, (role, starts))| (AttributeKey::Roles, item, format!("{role} {starts}"))))
        .collect()
}

impl ApiDescription {
    /// A field that the attributes lack gets its default. `kind` stands in for a kind that is missing or unknown.
    pub(crate) fn from_attributes(name: &str, kind: ApiKind, attributes: &[TextAttribute]) -> Self {
        let find =
            |wanted| attributes.iter().find(|(key, ..)| *key == wanted).map(|(.., text)| text.as_str());
        let text = |key, default| find(key).unwrap_or(default).to_owned();
        let mut roles: Vec<_> = attributes.iter().filter(|(key, ..)| *key == AttributeKey::Roles).collect();
        roles.sort_by_key(|(_, item, _)| *item);
        let roles = roles.into_iter().map(|(.., words)| {
            let mut words = words.split_ascii_whitespace();
            (words.next().and_then(Role::from_name), words.map(String::from).collect())
        });
        Self {
            name: name.into(),
            title: text(AttributeKey::Title, name),
            kind: find(AttributeKey::Kind).and_then(ApiKind::from_name).unwrap_or(kind),
            queue_word: text(AttributeKey::QueueWord, Description::DEFAULT.queue_word),
            ranges_word: text(AttributeKey::RangesWord, Description::DEFAULT.ranges_word),
            calls_report: text(AttributeKey::CallsReport, ""),
            ranges_report: text(AttributeKey::RangesReport, ""),
            gpu_ranges_report: text(AttributeKey::GpuRangesReport, ""),
            own_gpu_reports: find(AttributeKey::OwnGpuReports) == Some(TRUE),
            never_shed: find(AttributeKey::NeverShed) == Some(TRUE),
            pinned_memory: text(AttributeKey::PinnedMemory, ""),
            replayable_work: text(AttributeKey::ReplayableWork, ""),
            roles: roles.collect(),
        }
    }

    /// `None` for a function that has no role, or one that this version does not know.
    pub fn role_of(&self, function: &str) -> Option<Role> {
        self.roles.iter().find(|(_, starts)| starts.iter().any(|start| function.starts_with(start)))?.0
    }

    /// Whether any of its functions has this role.
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.iter().any(|(known, _)| *known == Some(role))
    }
}

impl From<&Description<'_>> for ApiDescription {
    fn from(api: &Description) -> Self {
        Self::from_attributes(api.name, api.kind, &to_attributes(api))
    }
}
