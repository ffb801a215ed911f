use caslet_values::{Kind, Result};

use super::*;
use crate::expr::tests::show;
use crate::{Cursor, tokenize};

fn parsed<T>(text: &str, parse: fn(&mut Cursor<'_>) -> Result<T>) -> Result<T> {
    let tokens = tokenize(text)?;
    let mut cursor = tokens.cursor();
    let found = parse(&mut cursor)?;
    cursor.expect_end().map(|()| found)
}

fn columns() -> Vec<(&'static str, bool)> {
    vec![
        ("Name", true),
        ("x1", false),
        ("X2", false),
        ("note", true),
        ("age", false),
    ]
}

#[test]
fn variable_lists_resolve_in_order() {
    let places = |text| {
        parsed(text, parse_var_list)
            .and_then(|list| list.places(&columns()))
            .map_err(|error| error.to_string())
    };
    assert_eq!(places("age x2-x1 n:"), Ok(vec![4, 2, 1, 0, 3]));
    assert_eq!(
        places("x1--note name-numeric-age"),
        Ok(vec![1, 2, 3, 1, 2, 4])
    );
    assert_eq!(places("_character_ _numeric_ zz:"), Ok(vec![0, 3, 1, 2, 4]));
    assert_eq!(
        places("nmae").unwrap_err(),
        "Variable NMAE not found. Did you mean Name?"
    );
    assert_eq!(
        places("age--x1").unwrap_err(),
        "Starting variable AGE comes after ending variable X1."
    );
    assert_eq!(
        places("x1-y3").unwrap_err(),
        "Alphabetic prefixes for enumerated names are different (x1-y3)."
    );
    assert_eq!(
        places("x1-x99999999").unwrap_err(),
        "The numbered lists of a statement may hold at most 2000000 names."
    );
}

#[test]
fn by_counts_a_variable_once() {
    let by = parsed("descending age _numeric_ notsorted", parse_by).unwrap();
    let keys: Vec<_> = by
        .keys(&columns())
        .unwrap()
        .iter()
        .map(|key| (key.column, key.descending))
        .collect();
    assert_eq!(
        (keys, by.not_sorted),
        (vec![(4, true), (1, false), (2, false)], true)
    );
}

#[test]
fn data_set_options() {
    let text = "lib.t(keep=a b: sortedby=a descending b rename=(x1-x2=y1-y2) where=(a > (1)) obs=1k firstobs=2 in=i label='L' index=(k=(a b)) drop=)";
    let TableRef { name, options } = parsed(text, parse_table_ref).unwrap();
    assert_eq!(name.to_string(), "LIB.T");
    assert_eq!(
        (options.keep.as_ref().unwrap().items.len(), &options.drop),
        (2, &None)
    );
    assert_eq!(
        (
            options.rename[1].from.text.as_str(),
            options.rename[1].to.text.as_str()
        ),
        ("x2", "y2")
    );
    assert_eq!(options.filter.as_ref().unwrap().text, "a > (1)");
    assert_eq!(
        (options.obs, options.firstobs, options.label.as_deref()),
        (Some(1024), Some(2), Some("L"))
    );
    assert_eq!(
        options
            .others
            .iter()
            .map(RawOption::text)
            .collect::<Vec<_>>(),
        ["a descending b", "k=(a b)"]
    );
}

#[test]
fn table_lists() {
    let tables = parsed("l.t08-l.t10(obs=1) s: 'd/f.sas7bdat'", parse_table_list).unwrap();
    let names: Vec<_> = tables.iter().map(|table| table.name.to_string()).collect();
    assert_eq!(names, ["L.T08", "L.T09", "L.T10", "S:", "d/f.sas7bdat"]);
    assert_eq!(tables[2].options.obs, Some(1));
}

#[test]
fn attribute_statements() {
    let formats = parsed(
        "a b date9. c $10. d $ char2. e 8.2 f",
        parse_format_statement,
    )
    .unwrap();
    let shown: Vec<_> = formats
        .iter()
        .map(|group| {
            (
                group.variables.items.len(),
                group
                    .format
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            )
        })
        .collect();
    assert_eq!(
        format!("{shown:?}"),
        r#"[(2, "DATE9."), (1, "$10."), (1, "$CHAR2."), (1, "8.2"), (1, "")]"#
    );

    let labels = parsed("a='It''s ' b=Body mass (kg) c=", parse_label_statement).unwrap();
    assert_eq!(
        labels
            .iter()
            .map(|label| label.label.as_str())
            .collect::<Vec<_>>(),
        ["It's", "Body mass (kg)", ""]
    );

    let lengths = parsed(
        "a b $ 20 c 4. default=5 v varchar(9)",
        parse_length_statement,
    )
    .unwrap();
    let shown: Vec<_> = lengths
        .assignments
        .iter()
        .map(|group| (group.length.kind, group.length.length))
        .collect();
    assert_eq!(
        (shown, lengths.default),
        (
            vec![(Kind::Char, 20), (Kind::Number, 4), (Kind::Varchar, 9)],
            Some(5)
        )
    );
    assert!(parsed("a 9", parse_length_statement).is_err());

    let groups = parsed(
        "a length=$3 format= label='A' b c informat=8.",
        parse_attrib,
    )
    .unwrap();
    assert_eq!(
        (
            &groups[0].format,
            groups[0].label.as_deref(),
            groups[1].variables.items.len()
        ),
        (&Some(None), Some("A"), 2)
    );
}

#[test]
fn where_statements_replace_augment_and_clear() {
    let mut filter = None;
    let mut apply = |text| {
        parsed(text, parse_where_statement)
            .unwrap()
            .apply(&mut filter);
        filter
            .as_ref()
            .map(|filter| show(&filter.condition))
            .unwrap_or_default()
    };
    assert_eq!(apply("also = 1"), "(also Eq 1)");
    assert_eq!(apply("a or b"), "(a Or b)");
    assert_eq!(apply("also c"), "((a Or b) And c)");
    assert_eq!(apply("same and d"), "((a Or b) And c And d)");
    assert_eq!(apply(""), "");
}
