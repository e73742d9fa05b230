use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use proptest::collection::btree_set;
use proptest::option;
use proptest::sample::select;
use steelwool_model::{ApplicationFilter, ErrorKind, FinalStatus};

use super::*;
use crate::database::Statement;
use crate::listing::push_page;
use crate::{Census, Transition};

on_both!(
    sql_filters_as_the_model_does,
    pages_follow_each_other_while_applications_are_added,
    a_page_reads_an_index_and_sorts_no_history,
    a_census_counts_the_ended_and_names_the_live,
    the_longest_name_is_stored_and_found,
    ended_secondaries_add_their_usage,
    a_huge_filter_is_refused,
    a_list_by_queue_follows_a_move_and_the_last_report_settles_it,
);

const USERS: &[&str] = &["ada", "Ada", "björn"];
const QUEUES: &[&str] = &["root.default", "root.etl.nightly", "root.ml.nightly", "root.root.etl"];
const WORDS: &[&str] = &["spark", "SPARK", "Étude", "étude", "", "%", "a\0", "a\\0", AWKWARD];

fn some_of(texts: &[&'static str]) -> impl Strategy<Value = BTreeSet<String>> + use<> {
    option::weighted(0.4, btree_set(select(texts.to_vec()).prop_map(String::from), 1..3))
        .prop_map(Option::unwrap_or_default)
}

/// Some are empty, and some begin or end exactly where an application does.
fn periods() -> impl Strategy<Value = Option<RangeInclusive<Timestamp>>> {
    let (first, last) = (select(vec![0, 1, 10, NOW.0]), select(vec![0, 10, 22, NOW.0, u64::MAX]));
    option::weighted(0.3, (first, last).prop_map(|(first, last)| Timestamp(first)..=Timestamp(last)))
}

fn filters() -> impl Strategy<Value = ApplicationFilter> {
    let states = btree_set(select(ApplicationState::ALL), 0..4);
    let queues = [
        QUEUES,
        &[
            "nightly",
            "etl.nightly",
            "etl",
            "root.etl",
            "root.etl.",
            "root.",
            "root",
            "x.default",
            "",
            AWKWARD,
        ],
    ]
    .concat();
    let limit = option::of(select(vec![0, 1, 3, usize::MAX]));
    let texts = (some_of(&[USERS, &[AWKWARD]].concat()), some_of(&queues), some_of(WORDS), some_of(WORDS));
    let name = option::weighted(0.2, select(WORDS).prop_map(String::from));
    let statuses = option::weighted(0.3, btree_set(select(FinalStatus::ALL), 1..4));
    let after =
        option::weighted(0.3, (0..30u64, 1..80u32).prop_map(|(at, number)| (Timestamp(at), id(number))));
    (states, texts, name, statuses, periods(), periods(), limit, after).prop_map(
        |(states, (users, queues, kinds, tags), name, statuses, submitted, finished, limit, after)| {
            let mut filter = ApplicationFilter::default();
            (filter.states, filter.users, filter.queues) = (states, users, queues);
            (filter.kinds, filter.tags, filter.limit) = (kinds, tags, limit);
            (filter.name, filter.final_statuses) = (name, statuses.unwrap_or_default());
            (filter.submitted, filter.finished, filter.after) = (submitted, finished, after);
            filter
        },
    )
}

/// Stores applications of many kinds and in every stage. Gives their reports, newest first.
async fn populate(store: &Store) -> Vec<ApplicationReport> {
    let mut reports = Vec::new();
    let drawn =
        samples(80, (select(USERS), select(QUEUES), select(WORDS), select(WORDS), some_of(WORDS), 0..30u64));
    for (number, (user, queue, name, kind, tags, at)) in (1..).zip(drawn) {
        let mut row = row_with(number, |it| {
            (it.user, it.placed.queue, it.submitted_at) =
                (user.parse().unwrap(), queue.parse().unwrap(), Timestamp(at));
            (it.spec.name, it.spec.kind, it.spec.tags) = (name.into(), kind.into(), tags);
        });
        store.insert(row.clone()).await.unwrap();
        let transitions = match number % 4 {
            0 => vec![],
            1 => vec![Transition::Accept],
            2 => vec![Transition::End(Box::new(ApplicationReport {
                final_status: FinalStatus::ALL[number as usize % FinalStatus::ALL.len()],
                finished_at: Some(Timestamp(number.into())),
                ..last_report(&row)
            }))],
            _ => vec![
                Transition::Refuse { reason: "full".into() },
                Transition::GiveUp { reason: AWKWARD.into() },
            ],
        };
        for transition in transitions {
            row = store.advance(row.id(), row.generation, &transition, NOW).await.unwrap().unwrap();
        }
        reports.push(row.report);
    }
    reports.sort_by_key(|report| std::cmp::Reverse((report.submitted_at, report.id)));
    reports
}

async fn sql_filters_as_the_model_does(site: Site) {
    let store = site.open().await;
    let reports = populate(&store).await;
    let mut matched = 0;
    for filter in samples(800, filters()) {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let expected: Vec<_> = reports.iter().filter(|report| filter.matches(report)).take(limit).collect();
        let listed = store.list(&filter).await.unwrap();
        assert_eq!(Vec::from_iter(listed.iter().map(|listed| &listed.report)), expected, "{filter:?}");
        matched += usize::from(!expected.is_empty());
    }
    assert!(matched > 100, "only {matched} filters matched anything");
}

async fn pages_follow_each_other_while_applications_are_added(site: Site) {
    let store = site.open().await;
    let reports = populate(&store).await;
    let mut filter = ApplicationFilter::default();
    (filter.tags, filter.limit) = (["spark", "étude"].map(String::from).into(), Some(3));
    let expected: Vec<_> = reports.into_iter().filter(|report| filter.matches(report)).collect();
    let mut listed = Vec::new();
    for number in 100..200 {
        let page = store.list(&filter).await.unwrap();
        let Some(last) = page.last() else { break };
        filter.after = Some(last.report.position());
        listed.extend(page.into_iter().map(|it| it.report));
        store.insert(row_with(number, |it| it.spec.tags = filter.tags.clone())).await.unwrap();
    }
    assert!(expected.len() > 6);
    assert_eq!(listed, expected);
}

/// Copies of the one stored application. Each of 40 users, queues, types and tags has 500.
const LONG_HISTORY: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n <= 20000)
    INSERT INTO applications (id_timestamp, id_number, home, generation, stage, changed_at, home_name, state, queue,
                              submitted_at, finished_at, final_status, user_name, queue_name, kind, name, searched, report,
                              submission)
    SELECT id_timestamp, n, home, generation, 'ended', n, home_name, 'FINISHED', 'root.v' || (n % 40), n / 3, n,
           final_status, 'v' || (n % 40), 'v' || (n % 40), 'v' || (n % 40), name, searched, report, submission
    FROM numbers, applications;
    INSERT INTO application_tags (id_timestamp, id_number, submitted_at, tag)
    SELECT id_timestamp, id_number, submitted_at, kind FROM applications";

async fn a_page_reads_an_index_and_sorts_no_history(site: Site) {
    type Field = fn(&mut ApplicationFilter) -> &mut BTreeSet<String>;
    let store = site.open().await;
    store.insert(row(1)).await.unwrap();
    site.execute(LONG_HISTORY).await;
    let (explain, column) = match site {
        Site::Sqlite(_) => ("EXPLAIN QUERY PLAN ", "detail"),
        Site::Postgres(_) => {
            // PostgreSQL does this by itself, and SQLite never.
            site.execute("ANALYZE").await;
            ("EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) ", "QUERY PLAN")
        }
    };
    let fields: [(&str, Field); 4] = [
        ("application_tags_by_tag", |it| &mut it.tags),
        ("applications_by_user", |it| &mut it.users),
        ("applications_by_kind", |it| &mut it.kinds),
        ("applications_by_queue", |it| &mut it.queues),
    ];
    let middle = Some((Timestamp(3000), id(9001)));
    for (index, field) in fields {
        for (values, after) in [(&["v1"][..], None), (&["v1"], middle), (&["v1", "v2"], middle)] {
            let mut filter = ApplicationFilter::default();
            (filter.limit, filter.after) = (Some(10), after);
            field(&mut filter).extend(values.iter().map(|value| value.to_string()));
            assert_eq!(store.list(&filter).await.unwrap().len(), 10);

            let mut select = Statement::new(explain);
            push_page(&filter, &mut select).unwrap();
            let rows = store.database.read(&select).await.unwrap();
            let plan: Vec<String> = rows.iter().map(|row| row.parse(column).unwrap()).collect();
            let walks: Vec<_> = (0..plan.len()).filter(|step| plan[*step].contains(index)).collect();
            assert_eq!(walks.len(), values.len(), "{plan:#?}");
            match site {
                Site::Sqlite(_) => {
                    // A step's parent is its subquery, and no sort may share one with a walk.
                    let parent = |step: usize| rows[step].number::<i64>("parent").unwrap();
                    let mut sorts = (0..plan.len()).filter(|step| plan[*step].contains("TEMP B-TREE"));
                    assert!(
                        sorts.all(|sort| walks.iter().all(|walk| parent(*walk) != parent(sort))),
                        "{plan:#?}"
                    );
                    assert!(
                        walks.iter().all(|walk| plan[*walk].contains('<') == after.is_some()),
                        "{plan:#?}"
                    );
                }
                Site::Postgres(_) => {
                    let count = |step: &String| {
                        let (_, rest) = step.split_once("rows=").or_else(|| step.split_once("Filter: "))?;
                        rest.split(' ').next()?.parse::<f64>().ok()
                    };
                    assert!(
                        plan.iter().filter_map(count).max_by(f64::total_cmp).unwrap() <= 20.0,
                        "{plan:#?}"
                    );
                }
            }
        }
    }
}

async fn a_census_counts_the_ended_and_names_the_live(site: Site) {
    let store = site.open().await;
    assert_eq!(store.census().await.unwrap(), Census::default());
    let reports = populate(&store).await;
    let Census { ended, live } = store.census().await.unwrap();
    assert_eq!(ended, [(ApplicationState::Finished, 20), (ApplicationState::Failed, 20)].into());
    let expected = reports.iter().filter(|it| !it.state.has_ended()).map(|it| (it.id, it.state));
    assert_eq!((live.len(), BTreeSet::from_iter(live)), (40, expected.collect()));
}

async fn the_longest_name_is_stored_and_found(site: Site) {
    let store = site.open().await;
    let name: String = samples(4096, proptest::char::range('!', '~')).into_iter().collect();
    store.insert(row_with(1, |it| it.spec.name = name.clone())).await.unwrap();
    let mut filter = ApplicationFilter::default();
    filter.name = Some(name);
    assert_eq!(store.list(&filter).await.unwrap().len(), 1);
}

async fn ended_secondaries_add_their_usage(site: Site) {
    let store = site.open().await;
    for number in 1..=3 {
        store.insert(row(number)).await.unwrap();
    }
    let presences = [
        home_presence(&row(3)),
        secondary_presence(id(3), 2, 10),
        secondary_presence(id(3), 4, 100),
        Presence { generation: Generation(2), ..secondary_presence(id(3), 5, 1000) },
        secondary_presence(id(2), 2, u64::MAX),
        secondary_presence(id(2), 3, 1),
    ];
    store.store_outcomes(&presences.each_ref().map(ended), NOW).await.unwrap();

    let mut newest_two = ApplicationFilter::default();
    newest_two.limit = Some(2);
    let listed = store.list(&newest_two).await.unwrap();
    let totals: Vec<_> = listed.iter().map(|it| (it.report.id, it.home.0, it.report.usage.clone())).collect();
    assert_eq!(totals, [(id(3), 1, usage(111)), (id(2), 1, usage(u64::MAX))]);
    assert_eq!(
        listed[0].secondaries,
        [(SubclusterNumber(2), usage(10)), (SubclusterNumber(4), usage(100))].into()
    );

    let many: Vec<_> = (0..600).chain([3]).map(id).collect();
    let expected: BTreeMap<_, _> = listed.into_iter().map(|it| (it.report.id, it.secondaries)).collect();
    assert_eq!(store.secondary_usage(&many).await.unwrap(), expected);
    assert!(store.secondary_usage(&[]).await.unwrap().is_empty());
}

async fn a_huge_filter_is_refused(site: Site) {
    let store = site.open().await;
    let mut filter = ApplicationFilter::default();
    filter.queues = (0..1000).map(|number| format!("q{number}")).collect();
    assert_eq!(store.list(&filter).await, Ok(vec![]));
    filter.tags.insert("one more".into());
    assert_eq!(store.list(&filter).await.unwrap_err().kind(), ErrorKind::Invalid);
}

async fn a_list_by_queue_follows_a_move_and_the_last_report_settles_it(site: Site) {
    let store = site.open().await;
    let row = store.insert(row(1)).await.unwrap();
    let listed_under = async || {
        let mut found = Vec::new();
        for name in ["default", "nightly", "ml.train"] {
            let mut filter = ApplicationFilter::default();
            filter.queues.insert(name.into());
            found.extend(
                store.list(&filter).await.unwrap().iter().map(|it| format!("{name}: {}", it.report.queue)),
            );
        }
        found
    };
    let nightly = "root.etl.nightly".parse().unwrap();
    store.note_move(id(1), &nightly).await.unwrap();
    assert_eq!(listed_under().await, ["nightly: root.etl.nightly"]);

    let last = ApplicationReport { queue: "root.ml.train".parse().unwrap(), ..last_report(&row) };
    store.advance(id(1), row.generation, &Transition::End(last.into()), NOW).await.unwrap();
    store.note_move(id(1), &nightly).await.unwrap();
    assert_eq!(listed_under().await, ["ml.train: root.ml.train"]);
}
