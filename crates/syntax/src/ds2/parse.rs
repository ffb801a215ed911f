//! Reads a block: its header, declarations and methods.

use std::collections::VecDeque;

use caslet_values::{Error, Kind, MAX_CHAR_LENGTH, MAX_VARCHAR_LENGTH, Result};

use super::ast::{Block, BlockKind, Declaration, Method, Parameter, Passed, Type};
use super::tokens::{Found, respell};
use super::{NumberType, key_of};
use crate::common::{
    Length, Name, parse_format, parse_options, parse_table_list, parse_table_name, parse_var_list,
};
use crate::data_step::{self, Array, ArrayElements, ArrayShape, array_shape};
use crate::expr::{ArrayNames, Parser};
use crate::{Cursor, DataLines, Statement, Statements};

/// A DECIMAL's digits, and those of its fraction that a column can hold.
const MOST_DIGITS: u8 = 52;
const MOST_DECIMALS: u8 = 38;
const DEFAULT_DIGITS: u8 = 10;
const DEFAULT_SECOND_DIGITS: u8 = 6;

/// The keyword that ends the block which this statement begins, if it begins one.
pub fn ending_of(header: &Statement) -> Option<&'static str> {
    [
        ("data", "ENDDATA"),
        ("thread", "ENDTHREAD"),
        ("package", "ENDPACKAGE"),
    ]
    .into_iter()
    .find_map(|(word, end)| header.starts_with(word).then_some(end))
}

/// `statements` are those between the header and the block's end.
pub fn parse_block(header: &Statement, statements: &[Statement]) -> Result<Block> {
    let mut found = Found::default();
    let header = respell(header, &mut found)?;
    let mut cursor = header.cursor();
    let kinds = [
        ("thread", BlockKind::Thread),
        ("package", BlockKind::Package),
    ];
    let kind = kinds
        .into_iter()
        .find_map(|(word, kind)| cursor.at(word).then_some(kind))
        .unwrap_or(BlockKind::Data);
    cursor.advance();
    let mut parameters = Vec::new();
    let mut ahead = cursor;
    let mut tables = match parse_table_name(&mut ahead) {
        Ok(name) if kind == BlockKind::Thread && ahead.at("(") && !ahead.is_ahead(2, "=") => {
            let mut inner = ahead.parenthesized()?;
            while !inner.at_end() {
                let kind = data_type(&mut inner)?;
                parameters.push((Name::parse(&mut inner)?, kind));
                inner.eat(",");
            }
            cursor = ahead;
            vec![name.into()]
        }
        _ => parse_table_list(&mut cursor)?,
    };
    if kind != BlockKind::Data && tables.len() != 1 {
        return Err(cursor.expected("one name"));
    }
    let mut options = if cursor.eat("/") {
        parse_options(&mut cursor)?
    } else {
        Vec::new()
    };
    cursor.expect_end()?;
    for table in &mut tables {
        options.extend(table.options.others.extract_if(.., |option| {
            option.name.is("overwrite") || option.name.is("replication")
        }));
    }
    let mut overwrites = false;
    for option in options {
        match option.name.upper().as_str() {
            "OVERWRITE" => overwrites = option.yes_or_no()?,
            // There is one copy of each table, and a stored program lasts only for the run.
            "REPLICATION" | "ENCRYPT" | "INLINE" => {}
            other => {
                return Err(Error::unsupported(format!("the DS2 option {other}")).at(option.span()));
            }
        }
    }
    let rest = statements
        .iter()
        .map(|statement| respell(&super::select::as_calls(statement)?, &mut found))
        .collect::<Result<_>>()?;
    let mut source = Source {
        rest,
        locals: Vec::new(),
    };
    let mut block = Block {
        kind,
        tables,
        overwrites,
        span: header.span(),
        declarations: Vec::new(),
        methods: Vec::new(),
        parameters,
        found,
    };
    while let Some(statement) = source.rest.pop_front() {
        let cursor = &mut statement.cursor();
        cursor.eat("private");
        if cursor.eat("method") {
            block.methods.push(method(cursor, &mut source)?);
        } else if !cursor.at_end() && !cursor.at("forward") {
            declaration(cursor, &mut block.declarations)?;
        }
    }
    let locals = block.methods.iter().flat_map(|method| &method.locals);
    let declared = block
        .declarations
        .iter()
        .chain(locals)
        .filter_map(|declaration| match declaration {
            Declaration::Package {
                package,
                arguments: None,
                ..
            } => Some(key_of(package)),
            _ => None,
        });
    let returned = block
        .methods
        .iter()
        .filter_map(|method| match &method.returns {
            Some(Passed::Package(key)) => Some(key.clone()),
            _ => None,
        });
    block.found.reassigned.extend(declared.chain(returned));
    Ok(block)
}

/// The statements of a block, with each method's declarations set aside.
struct Source {
    rest: VecDeque<Statement>,
    locals: Vec<Declaration>,
}

impl Statements for Source {
    fn next_statement(&mut self) -> Result<Option<Statement>> {
        while let Some(statement) = self.rest.pop_front() {
            if !statement.starts_with("dcl") && !statement.starts_with("declare") {
                return Ok(Some(statement));
            }
            declaration(&mut statement.cursor(), &mut self.locals)?;
        }
        Ok(None)
    }

    fn push_back(&mut self, statement: Statement) {
        self.rest.push_front(statement);
    }

    fn data_lines(&mut self, _four_semicolons: bool) -> Result<DataLines> {
        Err(Error::user("DS2 has no DATALINES statement."))
    }

    fn text_until(&mut self, keyword: &str) -> Result<Vec<u8>> {
        Err(Error::user(format!("DS2 has no {keyword} statement.")))
    }
}

fn method(cursor: &mut Cursor<'_>, source: &mut Source) -> Result<Method> {
    let name = Name::parse(cursor)?;
    let mut inner = cursor.parenthesized()?;
    let mut parameters = Vec::new();
    while !inner.at_end() {
        let is_shared = inner.eat("in_out");
        let (kind, name) = (passed(&mut inner)?, Name::parse(&mut inner)?);
        let is_array = inner.eat("[");
        while is_array && inner.advance().is_some_and(|token| !token.is("]")) {}
        parameters.push(Parameter {
            name,
            kind,
            is_shared,
            is_array,
        });
        if !inner.at_end() {
            inner.expect(",")?;
        }
    }
    let returns = cursor.eat("returns").then(|| passed(cursor)).transpose()?;
    cursor.expect_end()?;
    let body = data_step::parse_until_end(source, name.span)?;
    Ok(Method {
        name,
        parameters,
        returns,
        locals: std::mem::take(&mut source.locals),
        body,
    })
}

fn passed(cursor: &mut Cursor<'_>) -> Result<Passed> {
    Ok(if cursor.eat("package") {
        Passed::Package(key_of(&parse_table_name(cursor)?))
    } else {
        Passed::Value(data_type(cursor)?)
    })
}

/// Reads the next number of `(precision, scale)`, if there is one.
fn digits(
    sizes: &mut Option<Cursor<'_>>,
    default: u8,
    range: std::ops::RangeInclusive<u8>,
) -> Result<u8> {
    let Some(cursor) = sizes.as_mut().filter(|cursor| !cursor.at_end()) else {
        return Ok(default);
    };
    let (span, given) = (cursor.span(), cursor.number()?);
    cursor.eat(",");
    Some(given as u8)
        .filter(|digits| range.contains(digits) && f64::from(*digits) == given)
        .ok_or_else(|| {
            Error::user(format!(
                "This must be a whole number from {} to {}.",
                range.start(),
                range.end()
            ))
            .at(span)
        })
}

fn data_type(cursor: &mut Cursor<'_>) -> Result<Type> {
    let name = Name::parse(cursor)?;
    let mut sizes = cursor.at("(").then(|| cursor.parenthesized()).transpose()?;
    let number = |number| Ok(Type::of(number));
    let (kind, most, default) = match name.upper().as_str() {
        "DOUBLE" | "FLOAT" => {
            cursor.eat("precision");
            return Ok(Type::DOUBLE);
        }
        "REAL" => return number(NumberType::Real),
        "TINYINT" => return number(NumberType::Integer { bits: 8 }),
        "SMALLINT" => return number(NumberType::Integer { bits: 16 }),
        "INT" | "INTEGER" => return number(NumberType::Integer { bits: 32 }),
        "BIGINT" => return number(NumberType::BIGINT),
        "DECIMAL" | "NUMERIC" => {
            let precision = digits(&mut sizes, DEFAULT_DIGITS, 1..=MOST_DIGITS)?;
            return number(NumberType::Decimal {
                precision,
                scale: digits(&mut sizes, 0, 0..=precision.min(MOST_DECIMALS))?,
            });
        }
        "DATE" => return number(NumberType::Date),
        "TIME" => {
            return number(NumberType::Time {
                digits: digits(&mut sizes, DEFAULT_SECOND_DIGITS, 0..=9)?,
            });
        }
        "TIMESTAMP" => {
            return number(NumberType::Timestamp {
                digits: digits(&mut sizes, DEFAULT_SECOND_DIGITS, 0..=9)?,
            });
        }
        "CHAR" | "NCHAR" => (Kind::Char, MAX_CHAR_LENGTH, 8),
        "VARCHAR" | "NVARCHAR" => (Kind::Varchar, MAX_VARCHAR_LENGTH, MAX_VARCHAR_LENGTH),
        other @ ("BINARY" | "VARBINARY" | "PACKAGE") => {
            return Err(Error::unsupported(format!("the DS2 type {other} here")).at(name.span));
        }
        other => {
            return Err(Error::user(format!("{other} is not a DS2 type."))
                .suggesting(
                    other,
                    [
                        "DOUBLE",
                        "INTEGER",
                        "BIGINT",
                        "DECIMAL",
                        "CHAR",
                        "VARCHAR",
                        "DATE",
                        "TIMESTAMP",
                    ],
                )
                .at(name.span));
        }
    };
    let length = sizes.map_or(Ok(default.into()), |mut sizes| sizes.number())?;
    if !(1.0..=most.into()).contains(&length) {
        return Err(Error::user(format!("The length must be from 1 to {most}.")).at(name.span));
    }
    if cursor.eat_all(&["character", "set"]) {
        cursor.advance();
    }
    Ok(Type {
        length: Length {
            kind,
            length: length as u32,
        },
        number: None,
    })
}

fn declaration(cursor: &mut Cursor<'_>, declarations: &mut Vec<Declaration>) -> Result<()> {
    let span = cursor.span();
    if ["retain", "keep", "drop", "rename"]
        .iter()
        .any(|word| cursor.at(word))
    {
        let mut source = Source {
            rest: [
                Statement {
                    tokens: cursor.rest().to_vec(),
                    end: span,
                },
                crate::tokenize("end")?,
            ]
            .into(),
            locals: Vec::new(),
        };
        declarations.extend(
            data_step::parse_until_end(&mut source, span)?
                .into_iter()
                .map(Declaration::Statement),
        );
        return Ok(());
    }
    if cursor.eat("vararray") {
        let (kind, name, shape) = (
            data_type(cursor)?,
            Name::parse(cursor)?,
            array_shape(cursor)?,
        );
        let variables = parse_var_list(cursor)?;
        let elements = if variables.is_empty() {
            ArrayElements::Numbered
        } else {
            ArrayElements::Variables(variables)
        };
        let array = Array {
            name,
            shape,
            length: Some(kind.length),
            is_text: kind.length.kind.is_text(),
            elements,
            initial: Vec::new(),
        };
        declarations.push(Declaration::Array(array, kind));
        return cursor.expect_end();
    }
    if !cursor.eat("dcl") && !cursor.eat("declare") {
        return Err(cursor.expected("METHOD, DECLARE, VARARRAY, RETAIN, KEEP, DROP or RENAME"));
    }
    cursor.eat("private");
    if cursor.eat("thread") {
        declarations.push(Declaration::Thread {
            thread: parse_table_name(cursor)?,
            name: Name::parse(cursor)?,
        });
        cursor.eat_all(&["(", ")"]);
        return cursor.expect_end();
    }
    if cursor.eat("package") {
        let package = parse_table_name(cursor)?;
        while !cursor.at_end() {
            let name = Name::parse(cursor)?;
            let arguments = Parser::new(cursor, &ArrayNames::default()).tagged_arguments()?;
            let arguments = arguments.map(|arguments| {
                arguments
                    .into_iter()
                    .map(|argument| argument.value)
                    .collect()
            });
            declarations.push(Declaration::Package {
                package: package.clone(),
                name,
                arguments,
            });
        }
        return Ok(());
    }
    variables(cursor, declarations)
}

fn variables(cursor: &mut Cursor<'_>, declarations: &mut Vec<Declaration>) -> Result<()> {
    let kind = data_type(cursor)?;
    let mut declared = Vec::new();
    while !cursor.at_end() && !cursor.at("having") {
        if cursor.is_ahead(1, "[") {
            let name = Name::parse(cursor)?;
            let ArrayShape::Bounds(bounds) = array_shape(cursor)? else {
                return Err(Error::user("A temporary array needs its bounds.").at(name.span));
            };
            declared.push((name, bounds));
        } else {
            let list = crate::common::eat_var_item(cursor)?;
            let names = list
                .as_ref()
                .and_then(|list| list.names())
                .ok_or_else(|| cursor.expected("a variable"))?;
            declared.extend(names.into_iter().map(|name| (name.clone(), Vec::new())));
        }
        cursor.eat(",");
    }
    let (mut format, mut informat, mut label) = (None, None, None);
    cursor.eat("having");
    while !cursor.at_end() {
        match Name::parse(cursor)?.upper().as_str() {
            "FORMAT" => format = Some(parse_format(cursor)?),
            "INFORMAT" => informat = Some(parse_format(cursor)?),
            "LABEL" => label = Some(cursor.quoted()?),
            _ => {
                return Err(
                    Error::user("HAVING takes FORMAT, INFORMAT and LABEL.").at(cursor.last_span())
                );
            }
        }
    }
    let variable = |(name, bounds)| Declaration::Variable {
        name,
        kind,
        bounds,
        format: format.clone(),
        informat: informat.clone(),
        label: label.clone(),
    };
    declarations.extend(declared.into_iter().map(variable));
    Ok(())
}
