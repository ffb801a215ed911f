//! Formats, informats and functions. An input is a name on its first line, and then the data.

use caslet_values::formats::{Format, Informat, parse_number};
use caslet_values::functions::{self, Caller, Param};
use caslet_values::{FormatSpec, MISSING, OwnedValue, Settings, Text, Value, missing};

use crate::accepted;
use crate::host::Confined;

fn name_and_data(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// The number that these bytes spell, or else the one whose bits they are.
fn number_of(bytes: &[u8]) -> f64 {
    let of_bits = || Some(f64::from_be_bytes(*bytes.first_chunk()?)).filter(|it| it.is_finite());
    parse_number(bytes).or_else(of_bits).unwrap_or(MISSING)
}

fn assert_storable(number: f64) {
    let is_missing = missing::letter(number)
        .and_then(missing::from_letter)
        .is_some_and(|stored| stored.to_bits() == number.to_bits());
    assert!(number.is_finite() || is_missing, "{number} is no SAS value");
}

/// Reads the data with the informat of that name, and writes it with the format.
pub fn formats(input: &[u8]) {
    let Some((Some(spec), field)) =
        name_and_data(input).map(|(name, field)| (FormatSpec::parse(name), field))
    else {
        return;
    };
    let settings = Settings::default();
    if let Some(informat) = accepted(Informat::resolve(&spec, &settings)) {
        for informat in [informat.clone(), informat.for_list_input()] {
            informat.read_text(field, &mut Vec::new());
            assert_storable(informat.read_number(field).unwrap_or(MISSING));
        }
    }
    if let Some(format) = accepted(Format::resolve(&spec, &settings)) {
        let (number, mut out) = (number_of(field), Vec::new());
        format.write(Value::Number(number), &mut out);
        format.write(Value::Text(Text::new(field)), &mut out);
        format.write_integer((number as i64).into(), &mut out);
    }
}

/// Calls the function and the routine of that name, with an argument from each line.
pub fn functions(input: &[u8]) {
    let Some((name, data)) = name_and_data(input) else {
        return;
    };
    let found = [functions::function(name), functions::routine(name)];
    for function in found.into_iter().flatten() {
        let argument = |(place, line): (usize, &[u8])| {
            Some(match function.param(place)? {
                _ if line == b"-" => None,
                Param::Number | Param::NumberOut => Some(OwnedValue::Number(number_of(line))),
                Param::Any | Param::AnyOut if parse_number(line).is_some() => {
                    Some(OwnedValue::Number(number_of(line)))
                }
                _ => Some(OwnedValue::Text(line.to_vec())),
            })
        };
        let lines = data.split(|&byte| byte == b'\n').enumerate();
        let mut arguments: Vec<_> = lines.map_while(argument).collect();
        let outcome = Caller::default().call(function, &mut arguments, &Confined::new(b""));
        let result = accepted(outcome).and_then(|outcome| outcome.value);
        for value in arguments.into_iter().chain([result]).flatten() {
            if let OwnedValue::Number(number) = value {
                assert_storable(number);
            }
        }
    }
}
