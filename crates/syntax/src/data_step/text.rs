//! INFILE, INPUT, FILE and PUT.

use caslet_values::{Error, MAX_CHAR_LENGTH, Result};

use super::{
    Columns, FieldFormat, File, FileSpec, GroupItem, Hold, Infile, Input, InputItem, Layout,
    Operand, Pointer, Put, PutItem,
};
use crate::common::{
    Name, VarList, at_whole_array, eat_format, eat_var_item, parse_options, source_text,
};
use crate::expr::{Alignment, ArrayNames, ExprKind, OnInvalid, Parser};
use crate::{Cursor, TokenKind};

pub(super) fn infile(cursor: &mut Cursor<'_>) -> Result<Infile> {
    Ok(Infile {
        source: file_spec(cursor)?,
        options: parse_options(cursor)?,
    })
}

pub(super) fn file(cursor: &mut Cursor<'_>) -> Result<File> {
    Ok(File {
        target: file_spec(cursor)?,
        options: parse_options(cursor)?,
    })
}

fn file_spec(cursor: &mut Cursor<'_>) -> Result<FileSpec> {
    if let Some(name) = Name::eat(cursor) {
        let inner = cursor.at("(").then(|| cursor.parenthesized()).transpose()?;
        let member =
            inner.map(|mut inner| inner.quoted().unwrap_or_else(|_| source_text(inner.rest())));
        return Ok(FileSpec::Fileref { name, member });
    }
    if !cursor.at("(") {
        let path = cursor
            .quoted()
            .map_err(|_| cursor.expected("a quoted path or a fileref"))?;
        return Ok(FileSpec::Paths(vec![path]));
    }
    let mut inner = cursor.parenthesized()?;
    let mut paths = Vec::new();
    while paths.is_empty() || !inner.at_end() {
        paths.push(inner.quoted()?);
        inner.eat(",");
    }
    Ok(FileSpec::Paths(paths))
}

pub(super) fn input(cursor: &mut Cursor<'_>, arrays: &ArrayNames) -> Result<Input> {
    let mut parser = ItemParser {
        cursor,
        arrays,
        is_put: false,
    };
    let mut items = Vec::new();
    loop {
        if let Some(hold) = parser.eat_end() {
            return Ok(Input { items, hold });
        }
        items.push(if let Some(pointer) = parser.eat_pointer()? {
            InputItem::Pointer(pointer)
        } else if parser.cursor.at("(") {
            InputItem::Group(parser.operands()?, parser.group()?)
        } else {
            InputItem::Field(parser.operand(false)?, parser.layout()?)
        });
    }
}

pub(super) fn put(cursor: &mut Cursor<'_>, arrays: &ArrayNames) -> Result<Put> {
    let mut parser = ItemParser {
        cursor,
        arrays,
        is_put: true,
    };
    let mut items = Vec::new();
    loop {
        if let Some(hold) = parser.eat_end() {
            return Ok(Put { items, hold });
        }
        items.push(parser.put_item()?);
    }
}

struct ItemParser<'p, 't> {
    cursor: &'p mut Cursor<'t>,
    arrays: &'p ArrayNames,
    is_put: bool,
}

impl<'t> ItemParser<'_, 't> {
    fn expressions(&mut self) -> Parser<'_, 't> {
        Parser::new(self.cursor, self.arrays)
    }

    fn eat_end(&mut self) -> Option<Hold> {
        let ends: [(&[&str], Hold); 3] = [
            (&[], Hold::Release),
            (&["@"], Hold::Iteration),
            (&["@", "@"], Hold::Step),
        ];
        let &(_, hold) = ends
            .iter()
            .find(|(end, _)| self.cursor.rest().len() == end.len() && self.cursor.eat_all(end))?;
        Some(hold)
    }

    fn put_item(&mut self) -> Result<PutItem> {
        if let Some(pointer) = self.eat_pointer()? {
            return Ok(PutItem::Pointer(pointer));
        }
        if let Some(count) = self.eat_repeat()? {
            let text = self
                .cursor
                .eat_quoted()
                .ok_or_else(|| self.cursor.expected("quoted text"))?;
            return Ok(PutItem::Text(
                text.repeat(count.min(MAX_CHAR_LENGTH as usize / text.len().max(1))),
            ));
        }
        if let Some(text) = self.cursor.eat_quoted() {
            return Ok(PutItem::Text(if text.is_empty() {
                b" ".to_vec()
            } else {
                text.to_vec()
            }));
        }
        if self.cursor.at("(") {
            return Ok(PutItem::Group(self.operands()?, self.group()?));
        }
        if let Some(word) = ["OVERPRINT", "_ODS_"]
            .into_iter()
            .find(|word| self.cursor.at(word))
        {
            return Err(Error::unsupported(format!("PUT {word}")).at(self.cursor.span()));
        }
        if self.cursor.eat("_page_") || self.cursor.eat("_blankpage_") {
            return Ok(PutItem::Page);
        }
        if self.cursor.eat("_all_") {
            self.cursor.eat("=");
            return Ok(PutItem::All);
        }
        let is_record = self.cursor.at("_infile_");
        let (operand, layout) = (self.operand(false)?, self.layout()?);
        Ok(if is_record && layout == Layout::default() {
            PutItem::Record
        } else {
            PutItem::Field(operand, layout)
        })
    }

    /// The `3*` of `3*'-'` or `3*5.`.
    fn eat_repeat(&mut self) -> Result<Option<usize>> {
        if !self.cursor.is_ahead(1, "*") {
            return Ok(None);
        }
        let count = self.column()?;
        self.cursor.advance();
        Ok(Some(count.min(MAX_CHAR_LENGTH as usize)))
    }

    fn eat_pointer(&mut self) -> Result<Option<Pointer>> {
        if self.cursor.eat("/") {
            return Ok(Some(Pointer::NextLine));
        }
        let Some(sign) = ["@", "+", "#"]
            .into_iter()
            .find(|sign| self.cursor.eat(sign))
        else {
            return Ok(None);
        };
        // A name is read alone, as a bracket after it may open a group.
        let is_name = { *self.cursor }.eat_name().is_some();
        let value = if is_name {
            self.expressions().reference()?
        } else {
            self.expressions().operand()?
        };
        Ok(Some(match sign {
            "@" => Pointer::Column(value),
            "+" => Pointer::Advance(value),
            _ => Pointer::Line(value),
        }))
    }

    /// Outside a group's brackets, a colon after a name is a modifier and makes no prefix list.
    fn operand(&mut self, in_group: bool) -> Result<Operand> {
        let before = *self.cursor;
        if !at_whole_array(self.cursor) {
            if { before }.eat_name().is_none() {
                return Err(before.expected(if self.is_put {
                    "a variable, quoted text or a pointer control"
                } else {
                    "a variable or a pointer control"
                }));
            }
            let reference = self.expressions().reference()?;
            match reference.kind {
                ExprKind::Variable(name) if !in_group && self.cursor.at(":") => {
                    return Ok(Operand::Variables(VarList::from_iter([name])));
                }
                ExprKind::Variable(_) => *self.cursor = before,
                _ => return Ok(Operand::Value(reference)),
            }
        }
        eat_var_item(self.cursor)?
            .map(Operand::Variables)
            .ok_or_else(|| before.expected("a variable"))
    }

    fn operands(&mut self) -> Result<Vec<Operand>> {
        self.cursor.expect("(")?;
        let mut operands = Vec::new();
        while !self.cursor.eat(")") {
            if !self.cursor.eat(",") {
                operands.push(self.operand(true)?);
            }
        }
        Ok(operands)
    }

    /// Reads one of `= : & ~ ? ??`.
    fn eat_modifier(&mut self, layout: &mut Layout) -> bool {
        if self.cursor.at("?") {
            layout.on_invalid = OnInvalid::eat(self.cursor);
            return true;
        }
        let flags = [
            ("=", &mut layout.named),
            (":", &mut layout.colon),
            ("&", &mut layout.ampersand),
            ("~", &mut layout.tilde),
        ];
        flags
            .into_iter()
            .find(|(sign, _)| self.cursor.eat(sign))
            .map(|(_, flag)| *flag = true)
            .is_some()
    }

    fn eat_field_format(&mut self, layout: &mut Layout) -> Result<bool> {
        let start = self.cursor.span();
        let Some(mut format) = eat_format(self.cursor) else {
            return Ok(false);
        };
        if layout.text && !format.is_for_text() {
            format.name.insert(0, '$');
        }
        let span = start.to(self.cursor.last_span());
        let length = if format.name == "$VARYING" {
            Some(Box::new(self.expressions().reference()?))
        } else {
            None
        };
        layout.format = Some(FieldFormat {
            format,
            length,
            span,
        });
        layout.alignment = if self.is_put {
            Alignment::eat(self.cursor)
        } else {
            None
        };
        Ok(true)
    }

    fn layout(&mut self) -> Result<Layout> {
        let mut layout = Layout::default();
        while !self.eat_field_format(&mut layout)? {
            if self.cursor.eat("$") {
                layout.text = true;
            } else if !self.eat_modifier(&mut layout) {
                layout.columns = self.eat_columns()?;
                break;
            }
        }
        // `name $20. &` is as common as `name & $20.`.
        while !self.is_put && !self.cursor.at("=") && self.eat_modifier(&mut layout) {}
        Ok(layout)
    }

    fn eat_columns(&mut self) -> Result<Option<Columns>> {
        if !matches!(
            self.cursor.peek().map(|token| &token.kind),
            Some(TokenKind::Number(_))
        ) || self.cursor.is_ahead(1, "*")
        {
            return Ok(None);
        }
        let start = self.cursor.span();
        let first = self.column()?;
        let last = if self.cursor.eat("-") {
            self.column()?
        } else {
            first
        };
        if first == 0 || first > last {
            return Err(Error::user(
                "Columns count from 1, and the first may not come after the last.",
            )
            .at(start.to(self.cursor.last_span())));
        }
        if last - first >= MAX_CHAR_LENGTH as usize {
            let message = format!("A field may be at most {MAX_CHAR_LENGTH} columns wide.");
            return Err(Error::user(message).at(start.to(self.cursor.last_span())));
        }
        let decimals = self
            .cursor
            .peek()
            .and_then(|token| token.text.strip_prefix('.')?.parse().ok());
        if decimals.is_some() {
            self.cursor.advance();
        }
        Ok(Some(Columns {
            first,
            last,
            decimals,
        }))
    }

    fn column(&mut self) -> Result<usize> {
        let before = *self.cursor;
        let number = self
            .cursor
            .eat_number()
            .filter(|number| f64::from(*number as u32) == *number);
        number
            .map(|number| number as usize)
            .ok_or_else(|| before.expected("a whole number"))
    }

    /// Modifiers wait for the next format, or for the list's end, where they stand for list style.
    fn group(&mut self) -> Result<Vec<GroupItem>> {
        self.cursor.expect("(")?;
        let mut items = Vec::new();
        let mut layout = Layout::default();
        let mut repeat = 1;
        while !self.cursor.eat(")") {
            let item = if let Some(count) = self.eat_repeat()? {
                repeat = count;
                continue;
            } else if self.cursor.eat(",") || self.eat_modifier(&mut layout) {
                continue;
            } else if let Some(pointer) = self.eat_pointer()? {
                GroupItem::Pointer(pointer)
            } else if self.eat_field_format(&mut layout)? {
                GroupItem::Layout(std::mem::take(&mut layout))
            } else if self.cursor.eat("$") {
                layout.text = true;
                if self.eat_modifier(&mut layout) {
                    continue;
                }
                GroupItem::Layout(std::mem::take(&mut layout))
            } else if self.is_put
                && let Some(text) = self.cursor.eat_quoted()
            {
                GroupItem::Text(text.to_vec())
            } else {
                return Err(self.cursor.expected("a format, a pointer control or \")\""));
            };
            items.extend(std::iter::repeat_n(item, std::mem::replace(&mut repeat, 1)));
        }
        if layout != Layout::default()
            || !items
                .iter()
                .any(|item| matches!(item, GroupItem::Layout(_)))
        {
            items.push(GroupItem::Layout(layout));
        }
        Ok(items)
    }
}
