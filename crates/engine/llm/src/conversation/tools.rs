//! Tools, their calls and their results.

use serde_json::{Value, json};
use thymus_core::SeededRng;

use super::{Content, Conversation, Part};
use crate::json::text;

/// The longest name of a function that every provider takes.
const MAX_NAME: usize = 64;
/// The one argument of the function that stands for a tool whose input is free text.
const FREE_TEXT: &str = "input";

/// A tool that the caller runs.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct Tool {
    /// Its name.
    pub name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) description: Option<String>,
    /// The JSON schema of its arguments.
    pub parameters: Option<Value>,
    pub(crate) strict: bool,
    /// Whether its input is free text, and not JSON.
    pub(crate) is_custom: bool,
    pub(crate) cache: Option<Value>,
}

/// Whether the model has to call a tool.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum ToolChoice {
    /// It may.
    #[default]
    Auto,
    /// It may not.
    None,
    /// It must call one of them.
    Required,
    /// It must call this one.
    Named(String),
}

/// A model's call of a tool.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct ToolCall {
    pub(crate) id: String,
    /// The tool's name.
    pub name: String,
    pub(crate) namespace: Option<String>,
    /// The arguments as the model wrote them, which need not be valid JSON.
    pub arguments: String,
    pub(crate) is_custom: bool,
}

/// What a tool gave back.
#[derive(Clone, Default, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub struct ToolResult {
    /// The call's id, or the tool's name in a protocol that has no ids.
    pub(crate) call: String,
    /// Its text and images.
    pub parts: Vec<Part>,
    pub(crate) is_error: bool,
}

impl Tool {
    /// Reads OpenAI's description of a function, or of a tool whose input is free text.
    pub(crate) fn of_openai(json: &Value, is_custom: bool) -> Option<Self> {
        let mut description = json["description"].as_str().map(str::to_owned);
        let format = json["format"].get("grammar").unwrap_or(&json["format"]);
        if let Some(grammar) = format["definition"].as_str() {
            let about = description.get_or_insert_default();
            *about += &format!("\n\nThe {FREE_TEXT} must follow this grammar:\n{grammar}");
        }
        Some(Self {
            name: json["name"].as_str()?.to_owned(),
            description,
            parameters: crate::json::given(&json["parameters"]),
            strict: json["strict"] == true,
            is_custom,
            ..Self::default()
        })
    }

    /// Its parameters, as the schema of an object.
    pub(crate) fn schema(&self) -> Value {
        let mut schema = match &self.parameters {
            Some(Value::Object(schema)) => schema.clone(),
            _ => serde_json::Map::new(),
        };
        schema.entry("type").or_insert("object".into());
        schema.into()
    }
}

impl ToolCall {
    /// Reads arguments that a protocol gives as JSON, or as its text.
    pub(crate) fn arguments_of(json: &Value) -> String {
        match json {
            Value::Null => String::new(),
            json => thymus_messages::json::to_text(json),
        }
    }

    /// Its arguments, or `None` if they are not a JSON object, as when they were cut off.
    pub(crate) fn parsed_arguments(&self) -> Option<Value> {
        match self.arguments.trim() {
            "" => Some(json!({})),
            json => crate::json::parse(json).ok().filter(Value::is_object),
        }
    }

    /// Its arguments as an object. Damaged ones are kept as text, so the model sees its mistake.
    pub(crate) fn arguments_object(&self) -> Value {
        self.parsed_arguments()
            .unwrap_or_else(|| json!({"invalid_arguments": self.arguments}))
    }

    /// Undoes [`Conversation::make_tools_functions`] for a call of one of the caller's `tools`.
    pub(crate) fn restore(&mut self, tools: &[Tool]) {
        let is_called = |tool: &&Tool| function_name(&tool.namespace, &tool.name) == self.name;
        let Some(tool) = tools.iter().find(is_called) else {
            return;
        };
        (self.name, self.namespace) = (tool.name.clone(), tool.namespace.clone());
        self.is_custom = tool.is_custom;
        if tool.is_custom
            && let Some(arguments) = self.parsed_arguments()
            && arguments[FREE_TEXT].is_string()
        {
            self.arguments = text(&arguments[FREE_TEXT]).to_owned();
        }
    }
}

impl Conversation {
    /// Makes every tool a plain function with a name that all providers take. Returns the tools as
    /// they were, without their descriptions.
    pub(crate) fn make_tools_functions(&mut self) -> Vec<Tool> {
        let mut earlier = Vec::with_capacity(self.tools.len());
        for tool in &mut self.tools {
            let name = function_name(&tool.namespace, &tool.name);
            if self.tool_choice == ToolChoice::Named(tool.name.clone()) {
                self.tool_choice = ToolChoice::Named(name.clone());
            }
            if tool.is_custom {
                tool.parameters = Some(json!({
                    "type": "object", "properties": {FREE_TEXT: {"type": "string"}},
                    "required": [FREE_TEXT],
                }));
            }
            earlier.push(Tool {
                name: std::mem::replace(&mut tool.name, name),
                namespace: tool.namespace.take(),
                is_custom: std::mem::take(&mut tool.is_custom),
                ..Tool::default()
            });
        }
        for part in self.messages.iter_mut().flat_map(|it| &mut it.parts) {
            if let Content::Call(call) = &mut part.content {
                call.name = function_name(&call.namespace.take(), &call.name);
                if std::mem::take(&mut call.is_custom) {
                    call.arguments = json!({FREE_TEXT: call.arguments}).to_string();
                }
            }
        }
        earlier
    }
}

impl ToolChoice {
    /// A forced call in words, for a model that cannot be forced.
    pub(crate) fn instruction(&self) -> Option<String> {
        match self {
            Self::Auto | Self::None => None,
            Self::Required => Some("Answer by calling one of the tools.".to_owned()),
            Self::Named(name) => Some(format!("Answer by calling the tool {name}.")),
        }
    }
}

fn function_name(namespace: &Option<String>, name: &str) -> String {
    let whole = match namespace {
        Some(namespace) => format!("{}__{name}", namespace.trim_end_matches('_')),
        None => name.to_owned(),
    };
    let mut name = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if name != whole || name.is_empty() || name.len() > MAX_NAME {
        name.truncate(MAX_NAME - 9);
        name += &format!("_{:08x}", SeededRng::new(0).with(&whole).roll() as u32);
    }
    name
}
