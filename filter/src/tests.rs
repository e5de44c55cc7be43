use crate::{Filter, FilterError};

/// Each filter must match the first documents, and none of the others.
fn check(filter: &str, matching: &[&str], others: &[&str]) {
    let parsed: Filter = filter.parse().unwrap();
    let opposite: Filter = format!(r#"{{"$not": {filter}}}"#).parse().unwrap();
    for (documents, expected) in [(matching, true), (others, false)] {
        for document in documents {
            assert_eq!(parsed.matches(document), expected, "{filter} on {document}");
            assert_eq!(
                opposite.matches(document),
                !expected,
                "the opposite of {filter} on {document}"
            );
        }
    }
}

#[test]
fn all_fields_must_hold() {
    check(
        r#"{"total": {"$gte": 1000}, "customer": {"country": {"$in": ["DE", "FR"]}}, "$or": [{"paid": true}, {"trial": true}]}"#,
        &[r#"{"total": 1000, "customer": {"country": "FR", "x": 1}, "trial": true}"#],
        &[
            r#"{"total": 999.99, "customer": {"country": "FR"}, "paid": true}"#,
            r#"{"total": 1000, "customer": {"country": "fr"}, "paid": true}"#,
            r#"{"total": 1000, "customer": {"country": "FR"}, "paid": "true"}"#,
            r#"{"total": 1000, "customer": "FR", "paid": true}"#,
            "7",
        ],
    );
    check("{}", &["{}", "null", "[]"], &[]);
}

#[test]
fn numbers_are_exact_also_in_strings() {
    check(
        r#"{"n": 9007199254740993}"#,
        &[
            r#"{"n": "9007199254740993"}"#,
            r#"{"n": 9007199254740993.00}"#,
            r#"{"n": 9.007199254740993e15}"#,
        ],
        &[
            r#"{"n": 9007199254740992}"#,
            r#"{"n": "9007199254740993 "}"#,
            r#"{"n": "9007199254740993.0001"}"#,
        ],
    );
    check(
        r#"{"n": {"$gt": -0.5, "$lte": 0}}"#,
        &[r#"{"n": "-0.49"}"#, r#"{"n": -0}"#, r#"{"n": -1e-999999}"#],
        &[
            r#"{"n": -0.50}"#,
            r#"{"n": -5}"#,
            r#"{"n": 1e-999999}"#,
            r#"{"n": "NaN"}"#,
            r#"{"n": ""}"#,
            r#"{"n": null}"#,
        ],
    );
    check(r#"{"n": {"$gt": "10"}}"#, &[r#"{"n": 11}"#, r#"{"n": "9"}"#], &[r#"{"n": 9}"#]);
    check(r#"{"n": "1.0"}"#, &[r#"{"n": 1}"#], &[r#"{"n": "1"}"#, r#"{"n": true}"#]);
}

#[test]
fn strings_are_compared_after_their_escapes() {
    check(
        r#"{"é": {"$startsWith": "a\"", "$endsWith": "z"}}"#,
        &[r#"{"\u00e9": "\u0061\"\u0000z"}"#],
        &[r#"{"é": "a\"Z"}"#, r#"{"é": "a\"\ud800z"}"#, r#"{"é": 1}"#],
    );
}

#[test]
fn a_missing_field_fails_every_comparison() {
    for operator in [
        r#""$eq": null"#,
        r#""$lt": 1"#,
        r#""$in": [null]"#,
        r#""$startsWith": """#,
        r#""$exist": true"#,
    ] {
        check(
            &format!(r#"{{"a": {{"b": {{{operator}}}}}}}"#),
            &[],
            &["{}", r#"{"a": {}}"#, r#"{"a": []}"#, r#"{"a": 1}"#],
        );
    }
    check(r#"{"a": {"$exist": false}}"#, &["{}"], &[r#"{"a": null}"#, r#"{"a": []}"#]);
}

#[test]
fn an_array_matches_if_one_item_does() {
    check(r#"{"a": "x"}"#, &[r#"{"a": ["y", "x"]}"#, r#"{"a": [["x"]]}"#], &[r#"{"a": []}"#]);
    check(
        r#"{"a": [1, 2]}"#,
        &[r#"{"a": [1, 2]}"#, r#"{"a": [[1, 2]]}"#],
        &[r#"{"a": [2, 1]}"#, r#"{"a": 1}"#],
    );
    check(r#"{"a": {"$gt": 1, "$lt": 5}}"#, &[r#"{"a": [0, 3]}"#], &[r#"{"a": [0, 9]}"#]);
    check(
        r#"{"a": {"$in": ["x"], "$nin": ["y"]}}"#,
        &[r#"{"a": ["x", "z"]}"#],
        &[r#"{"a": ["x", "y"]}"#],
    );
    check(
        r#"{"a": {"sku": "x", "n": {"$neq": 0}}}"#,
        &[r#"{"a": [{"sku": "y", "n": 0}, {"sku": "x", "n": 1}]}"#],
        &[r#"{"a": [{"sku": "x", "n": 0}, {"sku": "y", "n": 1}]}"#],
    );
}

#[test]
fn neq_and_nin_are_the_exact_opposites() {
    let values = [
        "1",
        r#""1""#,
        "null",
        "[]",
        "[1]",
        "[1, 2]",
        "[[1], 2]",
        "{}",
        r#"{"b": 1}"#,
        r#"[{"b": 1}, {"b": 2}]"#,
        r#"[{"b": [2]}, 3]"#,
    ];
    let documents = values.map(|value| format!(r#"{{"a": {value}}}"#));
    for path in [r#"{"a": @}"#, r#"{"a": {"b": @}}"#, r#"{"missing": @}"#] {
        for value in values {
            for (operator, opposite, operand) in
                [("$eq", "$neq", value.into()), ("$in", "$nin", format!("[{value}, 7]"))]
            {
                let [one, other] = [operator, opposite].map(|operator| {
                    path.replace('@', &format!(r#"{{"{operator}": {operand}}}"#))
                        .parse::<Filter>()
                        .unwrap()
                });
                for document in &documents {
                    assert_ne!(
                        one.matches(document),
                        other.matches(document),
                        "{path} {operator} {operand} on {document}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_deeply_nested_document_does_no_harm() {
    let document = format!(r#"{{"a": {}1{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    check(r#"{"a": 1}"#, &[], &[&document]);
}

#[test]
fn the_limits_leave_spaces_out() {
    let sized = |size: usize| {
        format!(r#"{{ "a" : "\" {}" }}"#, "x".repeat(size - 11)).parse::<Filter>().err()
    };
    assert_eq!((sized(4096), sized(4097)), (None, Some(FilterError::TooLarge)));
    let nested = |levels: usize| {
        format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels)).parse::<Filter>().err()
    };
    assert_eq!((nested(8), nested(9)), (None, Some(FilterError::TooDeep)));
}
