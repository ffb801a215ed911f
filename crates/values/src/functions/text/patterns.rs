//! Perl regular expressions: the PRX family. They match bytes, as SAS's do.

use std::ops::Range;
use std::sync::Arc;

use super::perl::Pattern;
use super::{finish, position};
use crate::functions::Notice;
use crate::functions::prelude::*;
use crate::{Message, Severity};

declare! {
    /// The identifier of a compiled pattern.
    PRXPARSE(Text) => number(parse).stateful();
    /// The position where a pattern first matches.
    PRXMATCH(Any, Text) => number(|call| match pattern(call) {
        Some(pattern) => Ok(position(search(call, &pattern, call.text(1).in_full(call.scratch), 0)?.map(|found| found.start))),
        None => Ok(MISSING),
    });
    /// With matches replaced, a number of times or, for -1, all of them.
    PRXCHANGE(Any, Number, Text) => text(USUAL_LENGTH, |call| Ok(change(call)?.map_or(Text::BLANK, |(changed, _)| changed)));
    /// The text of a group in the pattern's latest match.
    PRXPOSN(Number, Number, Text) => text(USUAL_LENGTH, |call| {
        Ok(group(call).map_or(Text::BLANK, |found| call.text(2).slice(found.start, found.len())))
    }).stateful();
    /// The last group that took part in the pattern's latest match.
    PRXPAREN(Number) => number(|call| {
        Ok(identified(call).and_then(|slot| slot.groups.iter().rposition(Option::is_some)).map_or(MISSING, |last| last as f64))
    }).stateful();
    /// Stores the position and length of the first match.
    PRXSUBSTR(Any, Text, NumberOut; NumberOut) => routine(|call| {
        let Some(pattern) = pattern(call) else { return Ok(()) };
        let found = search(call, &pattern, call.text(1).in_full(call.scratch), 0)?;
        store_range(call, 2, found)
    });
    /// Stores the position and length of the next match, and moves the start past it.
    PRXNEXT(Any, NumberOut, Number, Text, NumberOut, NumberOut) => routine(next);
    /// Stores the position and length of a group in the pattern's latest match.
    PRXPOSN(Number, Number, NumberOut; NumberOut) => routine(|call| {
        let found = group(call).map(|found| in_characters(call, found));
        store_range(call, 2, found)
    }).stateful();
    /// Replaces matches in a variable, and stores the result's length, whether it was cut, and the number of changes.
    PRXCHANGE(Any, Number, TextOut; TextOut, NumberOut, NumberOut, NumberOut) => routine(change_variable);
    /// Forgets a compiled pattern.
    PRXFREE(NumberOut) => routine(|call| {
        if let Some(id) = call.integer(0) {
            call.step.get_or_default::<Patterns>().by_id.remove(&id);
        }
        call.set_number(0, MISSING);
        Ok(())
    }).stateful();
}

/// A program can make a pattern for each row, so only this many are kept by their text.
const MAX_CACHED: usize = 256;

#[derive(Clone)]
struct Slot {
    pattern: Arc<Pattern>,
    /// The latest match, then its groups.
    groups: Vec<Option<Range<usize>>>,
    /// The text of that match, when it was a VARCHAR whose characters and bytes differ in number.
    characters: Option<Box<[u8]>>,
}

#[derive(Default)]
struct Patterns {
    by_text: foldhash::HashMap<Box<[u8]>, Arc<Pattern>>,
    by_id: foldhash::HashMap<i64, Slot>,
    latest_id: i64,
}

/// Each thread gets patterns of its own, since threads that share one contend for its scratch space.
impl Clone for Patterns {
    fn clone(&self) -> Self {
        let mut copy = Self {
            by_text: self.by_text.clone(),
            by_id: self.by_id.clone(),
            latest_id: self.latest_id,
        };
        let identified = copy.by_id.values_mut().map(|slot| &mut slot.pattern);
        for pattern in copy.by_text.values_mut().chain(identified) {
            *pattern = Arc::new(Pattern::clone(pattern));
        }
        copy
    }
}

fn identified<'c>(call: &'c mut Call) -> Option<&'c mut Slot> {
    let id = call.integer(0).unwrap_or(0);
    let slot = call.step.get_or_default::<Patterns>().by_id.get_mut(&id);
    if slot.is_none() {
        call.notice = Some(Notice::InvalidArgument(Some(0)));
    }
    slot
}

/// The pattern that the first argument spells or identifies.
fn pattern(call: &mut Call) -> Option<Arc<Pattern>> {
    let Some(source) = call.optional_text(0).map(Text::stripped) else {
        return identified(call).map(|slot| slot.pattern.clone());
    };
    let cache = &mut call.step.get_or_default::<Patterns>().by_text;
    if let Some(pattern) = cache.get(source) {
        return Some(pattern.clone());
    }
    match Pattern::compile(source) {
        Ok(pattern) => {
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            Some(
                cache
                    .entry(source.into())
                    .or_insert(Arc::new(pattern))
                    .clone(),
            )
        }
        Err(cause) => {
            let text = format!(
                "The regular expression {} is not valid: {cause}.",
                String::from_utf8_lossy(source)
            );
            call.host.log(Message::new(Severity::Error, text));
            call.notice = Some(Notice::InvalidArgument(Some(0)));
            None
        }
    }
}

/// One place in a program gives the same identifier for as long as its pattern stays the same.
fn parse(call: &mut Call) -> Result<f64> {
    let Some(pattern) = pattern(call) else {
        return Ok(MISSING);
    };
    let (patterns, id) = (
        call.step.get_or_default::<Patterns>(),
        call.site.get_or_insert_with(|| 0_i64),
    );
    if !patterns
        .by_id
        .get(id)
        .is_some_and(|slot| Arc::ptr_eq(&slot.pattern, &pattern))
    {
        patterns.latest_id += 1;
        *id = patterns.latest_id;
        patterns.by_id.insert(
            *id,
            Slot {
                pattern,
                groups: Vec::new(),
                characters: None,
            },
        );
    }
    Ok(*id as f64)
}

fn failure(cause: fancy_regex::Error) -> Error {
    Error::resource(format!("A regular expression could not finish: {cause}."))
}

/// Finds a match, and keeps its groups if the pattern has an identifier.
fn search(
    call: &mut Call,
    pattern: &Pattern,
    text: &[u8],
    from: usize,
) -> Result<Option<Range<usize>>> {
    let mut slot = if call.optional_number(0).is_some() {
        identified(call)
    } else {
        None
    };
    if let Some(slot) = &mut slot {
        slot.characters = None;
    }
    match slot {
        Some(slot) if pattern.regex.captures_len() > 1 => {
            slot.groups.clear();
            if let Some(groups) = pattern
                .regex
                .captures_from_pos(text, from)
                .map_err(failure)?
            {
                slot.groups
                    .extend(groups.iter().map(|group| group.map(|group| group.range())));
            }
            Ok(slot.groups.first().cloned().flatten())
        }
        _ => {
            let found = pattern
                .regex
                .find_from_pos(text, from)
                .map_err(failure)?
                .map(|found| found.range());
            if let Some(slot) = slot {
                slot.groups.clear();
                slot.groups.push(found.clone());
            }
            Ok(found)
        }
    }
}

fn group(call: &mut Call) -> Option<Range<usize>> {
    let wanted = usize::try_from(call.integer(1)?).ok()?;
    identified(call)?.groups.get(wanted)?.clone()
}

/// Makes CALL PRXPOSN count the characters of `text`, in which the pattern has just been sought.
pub(super) fn count_characters(call: &mut Call, text: Text<'_>) {
    if call.optional_number(0).is_some()
        && let Some(slot) = identified(call)
    {
        slot.characters = Some(text.stored().into());
    }
}

fn in_characters(call: &mut Call, bytes: Range<usize>) -> Range<usize> {
    let Some(text) = identified(call).and_then(|slot| slot.characters.as_deref()) else {
        return bytes;
    };
    let before = |offset| super::unicode::position(Text::new(text), Some(offset)) as usize - 1;
    before(bytes.start)..before(bytes.end)
}

fn store_range(call: &mut Call, place: usize, found: Option<Range<usize>>) -> Result<()> {
    call.set_number(place + 1, found.as_ref().map_or(0, Range::len) as f64);
    call.set_number(place, position(found.map(|found| found.start)));
    Ok(())
}

fn next(call: &mut Call) -> Result<()> {
    let Some(pattern) = pattern(call) else {
        return Ok(());
    };
    let source = call.text(3);
    let end = call
        .integer(2)
        .and_then(|stop| usize::try_from(stop).ok())
        .unwrap_or(source.trimmed().len())
        .min(source.width());
    let from = call.integer(1).unwrap_or(1).max(1) as usize - 1;
    let found = if from <= end {
        search(
            call,
            &pattern,
            source.slice(0, end).in_full(call.scratch),
            from,
        )?
    } else {
        None
    };
    if let Some(found) = &found {
        call.set_number(1, position(Some(found.end.max(found.start + 1))));
    }
    store_range(call, 4, found)
}

/// The changed text and the number of changes.
fn change<'a>(call: &mut Call<'a, '_>) -> Result<Option<(Text<'a>, usize)>> {
    let Some(pattern) = pattern(call) else {
        return Ok(None);
    };
    let Some(replacement) = &pattern.replacement else {
        call.host.log(Message::new(
            Severity::Error,
            "PRXCHANGE needs a substitution, such as s/old/new/.",
        ));
        return call.invalid_at(0, None);
    };
    let Some(times) = call.integer(1) else {
        return call.invalid_at(1, None);
    };
    let source = call.text(2).in_full(call.scratch);
    let mut result = call.buffer(source.len());
    let (mut copied, mut from, mut changes) = (0, 0, 0);
    while from <= source.len() && changes as i64 != times {
        let (whole, groups) = if pattern.regex.captures_len() > 1 {
            let groups = pattern
                .regex
                .captures_from_pos(source, from)
                .map_err(failure)?;
            (groups.as_ref().and_then(|groups| groups.get(0)), groups)
        } else {
            (
                pattern.regex.find_from_pos(source, from).map_err(failure)?,
                None,
            )
        };
        let Some(found) = whole.map(|whole| whole.range()) else {
            break;
        };
        let range = |group: usize| match group {
            0 => Some(found.clone()),
            _ => groups.as_ref()?.get(group).map(|found| found.range()),
        };
        result.extend_from_slice_copy(&source[copied..found.start.max(copied)]);
        replacement.append(&mut result, |group| {
            range(group).map_or(&[], |range| &source[range])
        });
        (copied, from, changes) = (found.end, found.end.max(found.start + 1), changes + 1);
    }
    result.extend_from_slice_copy(&source[copied..]);
    Ok(Some((finish(result), changes)))
}

fn change_variable(call: &mut Call) -> Result<()> {
    let Some((changed, changes)) = change(call)? else {
        return Ok(());
    };
    let target = if call.is_given(3) { 3 } else { 2 };
    let (length, room) = (changed.trimmed().len(), call.text(target).width());
    call.set_text(target, changed);
    call.set_number(4, length.min(room) as f64);
    call.set_number(5, (length > room).into());
    call.set_number(6, changes as f64);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn perl_patterns() {
        crate::functions::testing::check(
            r"prxmatch('/world/', 'Hello world!') => 7
             prxmatch('m#W.r#i  ', 'Hello world!') => 7
             prxmatch('/d$/', 'world  ') => 0
             prxmatch('/(\w)\1(?=o)/', 'Hello') => 3
             prxmatch('/\<a\/[\w-.]+[[]/', 'x<a/b-.[') => 2
             prxmatch('/[[:digit:]&&]/', 'a&1') => 2
             prxmatch('/é/', 'aéb') => 2
             prxmatch('/[\x80-\xff]/', 'abé') => 3
             prxmatch('/\Qa.b\E/', 'axb a.b') => 5
             prxmatch('/{a}/', 'x{a}') => 2
             prxmatch('/(/', 'a') => . invalid
             prxmatch('abc', 'a') => . invalid
             prxchange('s/(\w+), (\w+)/$2 $1/', -1, 'Jones, Fred ') => 'Fred Jones '
             prxchange('s/a/\n/', 1, 'ab') => '\nb'
             prxchange('s/a/b/', 2, 'aaa') => 'bba'
             prxchange('s/\s+$//', -1, 'a b  ') => 'a b'
             prxchange('s/(h)(ello) (w\w+)/\u$1\U$2\E \/${3}\$/', 1, 'hello world') => 'HELLO /world$'
             prxchange('s{x*} {-}', -1, 'ab') => '-a-b-'
             prxparse('/(\d+)-(x)?(\d+)/') => 1
             prxmatch(1, 'ab 12-345') => 4
             prxposn(1, 3, 'ab 12-345') => '345'
             prxposn(1, 2, 'ab 12-345') => ' '
             prxparen(1) => 3
             call prxposn(1, 1, ., .) => 4, 2
             call prxsubstr(1, 'none', ., .) => 0, 0
             call prxnext(1, 4, -1, '1-2 3-4 ', ., .) => 8, 5, 3
             call prxchange('s/a/bb/', -1, 'aa ', '   ', ., ., .) => 'aa ', 'bbbb ', 3, 1, 2
             call prxfree(1) => .
             prxmatch(1, 'a') => . invalid",
        );
    }
}
