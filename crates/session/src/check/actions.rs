//! CAS actions, as PROC CAS calls them and as the reference lists them.

use caslet_actions::{ANY_NAME, Parameter, find_action};
use caslet_syntax::{Cursor, Token};

use super::reference::{code, listed};
use super::unexpanded::is_placeholder;
use super::{Category, Survey};
use crate::cas::all_actions;
use crate::procs::has_name;

/// Notes the action that a CASL statement calls, if it calls one, and its parameters.
pub fn note_action(tokens: &[Token], survey: &mut Survey) {
    let clause = tokens
        .rsplit(|token| token.is("then") || token.is("else"))
        .next()
        .unwrap_or_default();
    let mut cursor = Cursor::new(clause, caslet_values::Span::default());
    let is_announced = cursor.eat("action");
    let (start, span) = (cursor, cursor.span());
    let Some(first) = cursor.eat_name() else {
        return;
    };
    let second = if cursor.eat(".") {
        cursor.eat_name()
    } else {
        None
    };
    let continues_as_call = cursor.at("/")
        || (cursor.is_ahead(1, "=")
            && cursor
                .peek()
                .is_some_and(|word| has_name("RESULT|RES|R|STATUS", &word.text)));
    let is_call = is_announced
        || (continues_as_call && !has_name("PRINT|RETURN", first))
        || (second.is_some() && cursor.at_end());
    if !is_call || cursor.since(&start).iter().any(is_placeholder) {
        return;
    }
    let name = second.map_or(first.to_owned(), |second| format!("{first}.{second}"));
    let Ok(action) = find_action(&all_actions(), &name) else {
        return survey.lacks(Category::Action, name.to_lowercase(), span);
    };
    if action.name == "defineActionSet" {
        note_definitions(clause, survey);
    }
    while !cursor.eat("/") && cursor.advance().is_some() {}
    let mut depth = 0;
    while let Some(token) = cursor.advance() {
        depth +=
            i32::from(has_name("(|[|{", &token.text)) - i32::from(has_name(")|]|}", &token.text));
        let is_parameter =
            depth == 0 && cursor.at("=") && token.name().is_some() && !is_placeholder(token);
        if is_parameter
            && !action.parameters.iter().any(|parameter| {
                (parameter.is_named(&token.text) || parameter.is_named(ANY_NAME))
                    && !matches!(parameter.kind, caslet_actions::Type::Lacking)
            })
        {
            survey.lacks(
                Category::Action,
                format!(
                    "the parameter {} of {}.{}",
                    token.text.to_lowercase(),
                    action.set,
                    action.name
                ),
                token.span,
            );
        }
    }
}

/// The set's name stands outside all braces, and those of its actions in `actions={{...}}`.
fn note_definitions(tokens: &[Token], survey: &mut Survey) {
    let (mut depth, mut set, mut actions) = (0, String::new(), Vec::new());
    for (place, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        let mut cursor = Cursor::new(&tokens[place..], token.span);
        if cursor.eat_all(&["name", "="])
            && let Ok(name) = cursor.quoted()
        {
            match depth {
                0 => set = name,
                2 => actions.push(name),
                _ => {}
            }
        }
    }
    for action in actions {
        survey.defines(Category::Action, &format!("{set}.{action}"));
        survey.defines(Category::Action, &action);
    }
}

/// Each action's name, purpose and parameters.
pub fn rows() -> impl Iterator<Item = Vec<String>> {
    all_actions().into_iter().map(|action| {
        let parameters = action
            .parameters
            .iter()
            .filter(|parameter| parameter.is_supported())
            .map(Parameter::name);
        vec![
            code(&format!("{}.{}", action.set, action.name)),
            action.help.to_owned(),
            listed(parameters),
        ]
    })
}
