use caslet_values::{ErrorKind, missing};

use super::*;
use crate::common::VarItem;
use crate::tokenize;

fn parse_expression(cursor: &mut Cursor<'_>) -> Result<Expr> {
    Parser::new(cursor, &ArrayNames::default()).expression()
}

fn show_constant(constant: &Constant) -> String {
    match constant {
        Constant::Number(number) => missing::letter(*number)
            .map_or(number.to_string(), |letter| format!(".{}", letter as char)),
        Constant::LongInteger(integer) => integer.to_string(),
        Constant::Text(text) => format!("'{}'", text.escape_ascii()),
        Constant::Calendar { kind, text, .. } => format!("{kind:?}:{}", text.escape_ascii()),
    }
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}

/// The tree with all its brackets.
pub(crate) fn show(expr: &Expr) -> String {
    let not = |negated: &bool| if *negated { "not " } else { "" };
    let colon = |prefix: bool| if prefix { ":" } else { "" };
    let tagged = |argument: &TaggedArgument| {
        format!(
            "{}{}",
            argument
                .tag
                .as_ref()
                .map_or(String::new(), |tag| format!("{tag}:")),
            show(&argument.value)
        )
    };
    match &expr.kind {
        ExprKind::Constant(constant) => show_constant(constant),
        ExprKind::Variable(name) => name.to_string(),
        ExprKind::ByFlag { edge, variable } => format!("{edge:?}.{variable}"),
        ExprKind::Element { array, subscripts } => format!("{array}[{}]", list(subscripts, show)),
        ExprKind::Unary { op, operand } => format!("({op:?} {})", show(operand)),
        ExprKind::Binary { first, rest } => format!(
            "({} {})",
            show(first),
            list(rest, |(op, next)| format!("{op:?} {}", show(next)))
        ),
        ExprKind::Compare { first, rest } => {
            format!(
                "({} {})",
                show(first),
                list(rest, |(how, next)| format!(
                    "{:?}{} {}",
                    how.op,
                    colon(how.prefix),
                    show(next)
                ))
            )
        }
        ExprKind::In {
            value,
            set,
            negated,
            prefix,
        } => {
            let set = match set {
                InSet::Array(name) => name.to_string(),
                InSet::List(items) => list(items, |item| match item {
                    InItem::Constant(constant) => show_constant(constant),
                    InItem::Range(from, to) => format!("{from}:{to}"),
                }),
            };
            format!(
                "({} {}in{} {set})",
                show(value),
                not(negated),
                colon(*prefix)
            )
        }
        ExprKind::BitTest {
            value,
            mask,
            negated,
        } => format!("({} {}bits {mask:?})", show(value), not(negated)),
        ExprKind::Call(call) => {
            let arguments = list(&call.arguments, |argument| match argument {
                Argument::Value(value) => show(value),
                Argument::Omitted(_) => "_".to_owned(),
                Argument::Of(variables) => format!(
                    "of<{}>",
                    list(&variables.items, |item| match item {
                        VarItem::Name(name) => name.to_string(),
                        VarItem::Array(name) => format!("{name}[*]"),
                        VarItem::Prefix(name) => format!("{name}:"),
                        VarItem::Between { first, last, .. } => format!("{first}--{last}"),
                        VarItem::All(filter, _) => format!("{filter:?}"),
                    })
                ),
                Argument::Format(format) => format!(
                    "{} {:?} {:?}",
                    format.format, format.on_invalid, format.alignment
                ),
            });
            format!("{}({arguments})", call.name)
        }
        ExprKind::Method(call) => format!(
            "{}.{}({})",
            call.object,
            call.method,
            list(&call.arguments, tagged)
        ),
        ExprKind::New { class, arguments } => format!("new {class}({})", list(arguments, tagged)),
        ExprKind::Between {
            value,
            low,
            high,
            negated,
        } => format!(
            "({} {}between {} {})",
            show(value),
            not(negated),
            show(low),
            show(high)
        ),
        ExprKind::Like {
            value,
            pattern,
            escape,
            negated,
        } => format!(
            "({} {}like {} {:?})",
            show(value),
            not(negated),
            show(pattern),
            escape.as_deref().map(show)
        ),
        ExprKind::Contains {
            value,
            part,
            negated,
        } => format!("({} {}contains {})", show(value), not(negated), show(part)),
        ExprKind::IsMissing { value, negated } => {
            format!("({} {}missing)", show(value), not(negated))
        }
        ExprKind::SoundsLike { left, right } => format!("({} sounds {})", show(left), show(right)),
    }
}

fn parsed(text: &str, parse: fn(&mut Cursor<'_>) -> Result<Expr>) -> Result<Expr> {
    let tokens = tokenize(text)?;
    let mut cursor = tokens.cursor();
    let expr = parse(&mut cursor)?;
    cursor.expect_end().map(|()| expr)
}

fn check(parse: fn(&mut Cursor<'_>) -> Result<Expr>, cases: &[(&str, &str)]) {
    for (text, tree) in cases {
        assert_eq!(
            parsed(text, parse)
                .map(|expr| show(&expr))
                .unwrap_or_else(|error| error.to_string()),
            *tree,
            "{text}"
        );
    }
}

#[test]
fn operators_bind_as_in_sas() {
    check(
        parse_expression,
        &[
            ("a + b * c - d", "(a Add (b Multiply c) Subtract d)"),
            ("-2**2", "(Minus (2 Power 2))"),
            ("2**-a**3", "(2 Power (Minus (a Power 3)))"),
            ("-3><-3", "(Minus (3 Min (Minus 3)))"),
            ("a max b <> c min d", "(a Max b Max (c Min d))"),
            ("a || b + 1 = c", "((a Concat (b Add 1)) Eq c)"),
            ("not a = 1 or b and c", "(((Not a) Eq 1) Or (b And c))"),
            ("1 < x <= 5", "(1 Lt x Le 5)"),
            ("s =: 'ab' & t not gt: u", "((s Eq: 'ab') And (t Le: u))"),
            ("x ne . and y>.z", "((x Ne ..) And (y Gt .Z))"),
            ("x not in (1, -2 3:5 .a)", "(x not in 1 -2 3:5 .A)"),
            ("s in: ('a' 'b') = 1", "((s in: 'a' 'b') Eq 1)"),
            ("x notin list", "(x not in list)"),
            ("x = '1.0'b", "(x bits [Some(true), None, Some(false)])"),
            ("max + min max max(1, 2)", "(max Add (min Max max(1 2)))"),
            (
                "a +",
                "Syntax error: expected an expression, but found the end of the statement.",
            ),
        ],
    );
}

#[test]
fn operands() {
    check(
        parse_expression,
        &[
            ("first.id + 'last.a b'n", "(First.id Add Last.a b)"),
            ("a{i, 2} + b[1] + c(1)", "(a[i 2] Add b[1] Add c(1))"),
            ("compress(s, , 'd',)", "compress(s _ 'd' _)"),
            (
                "sum(of x08-x10 a{*} b{1} p: c--d, of, 1)",
                "sum(of<x08 x09 x10 a[*]> b[1] of<p: c--d> of 1)",
            ),
            ("dim(a[*]) + today()", "(dim(a) Add today())"),
            ("put(x, best12. -l)", "put(x BEST12. Report Some(Left))"),
            ("input(s, ?? $char8.)", "input(s $CHAR8. Ignore None)"),
            (
                "h.find(key: k, 2) + h.num_items",
                "(h.find(key:k 2) Add h.num_items())",
            ),
            ("_new_ hash(ordered: 'a')", "new hash(ordered:'a')"),
            ("'1jan20'd + '41'x", "(Date:1jan20 Add 'A')"),
        ],
    );
}

#[test]
fn where_has_its_own_operators() {
    check(
        parse_where_expression,
        &[
            ("a <> b", "(a Ne b)"),
            ("not a = 1 and b", "((Not (a Eq 1)) And b)"),
            (
                "x not between 1 and 2 + 3 and y",
                "((x not between 1 (2 Add 3)) And y)",
            ),
            ("s like 'a^%' escape '^'", "(s like 'a^%' Some(\"'^'\"))"),
            (
                "s ? 'a' or s not contains t",
                "((s contains 'a') Or (s not contains t))",
            ),
            (
                "s is not null or t is missing",
                "((s not missing) Or (t missing))",
            ),
            ("s =* 'Smith'", "(s sounds 'Smith')"),
        ],
    );
}

#[test]
fn long_chains_are_flat_and_deep_nesting_is_refused() {
    for operator in ["+", "||", " or ", "<>", "<"] {
        let text = vec!["x"; 3000].join(operator);
        let terms = match parsed(&text, parse_expression).unwrap().kind {
            ExprKind::Binary { rest, .. } => rest.len(),
            ExprKind::Compare { rest, .. } => rest.len(),
            _ => 0,
        };
        assert_eq!(terms, 2999);
    }
    let nested = |depth| format!("{}1{}", "f(".repeat(depth), ")".repeat(depth));
    assert!(parsed(&nested(MAX_NESTING - 1), parse_expression).is_ok());
    for text in [
        nested(5000),
        "-".repeat(5000),
        "2**".repeat(5000),
        format!("x in {}", "(".repeat(5000)),
    ] {
        assert_eq!(
            parsed(&text, parse_expression).unwrap_err().kind(),
            ErrorKind::Resource
        );
    }
}
