//! Signing and shaping one event of the standard workload.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{Column, Plan, Projection, QualifiedName, Record, Rules, Type};
use graphpg_events_signer::{Secret, sign};

fn pure(criterion: &mut Criterion) {
    let columns = [
        ("id", Type::Digits),
        ("customer", Type::Text),
        ("status", Type::Text),
        ("total", Type::Digits),
        ("note", Type::Text),
        ("created_at", Type::Timestamptz),
    ];
    let column = |((name, r#type), number): ((&str, Type), i16)| Column {
        names: vec![name.into()],
        number: Some(number),
        is_guess: false,
        nullable: true,
        r#type,
    };
    let record =
        Record { columns: columns.into_iter().zip(1..).map(column).collect(), ..Record::default() };
    let name = QualifiedName { schema: Some("public".into()), name: "orders".into() };
    let table = Table::new(name, Plan::new(&record, &Rules::default(), &Projection::All));
    let content = format!(
        r#"{{"op":"insert","new":{{"id":7,"customer":"customer-7","status":"new","total":1.00,"note":"{}","created_at":"2026-12-01T08:30:00.125+00:00"}}}}"#,
        "n".repeat(100)
    );
    let shape = || {
        table
            .change(uuid::Uuid::max().into(), chrono::DateTime::UNIX_EPOCH, black_box(&content))
            .expect("the row is well formed")
    };
    criterion.bench_function("shape", |bencher| bencher.iter(shape));

    let (secret, body): (Secret, _) =
        ("0123456789abcdef01234567".parse().expect("it is not empty"), shape());
    criterion.bench_function("sign", |bencher| {
        bencher.iter(|| sign([&secret], "id", 1_800_000_000, black_box(body.as_bytes())))
    });
}

criterion_group!(benches, pure);
criterion_main!(benches);
