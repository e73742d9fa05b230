use super::*;

fn load(nodes: u32, node_gib: u64, free_gib: u64) -> Load {
    Load { unlabelled: room(nodes, node_gib, free_gib), ..Load::default() }
}

fn with_gpus(load: Load, gpus: Room) -> Load {
    Load { labelled: [(label("gpu"), gpus)].into(), ..load }
}

fn master(memory_mib: u64) -> Needs {
    Needs { master: Some(Resources::new(memory_mib, 1)), ..unmanaged() }
}

fn unmanaged() -> Needs {
    let route = Route::new(&Default::default(), &"root.a".parse().unwrap(), caller("ada").user(), &spec("a"));
    Needs { master: None, master_label: None, label: None, route, near: Default::default() }
}

/// How many of `count` applications each subcluster gets, with no report in between.
fn spread<const N: usize>(count: u32, needs: &Needs, loads: [Load; N]) -> [u64; N] {
    let (mut sent, members) =
        ([0; N], Vec::from_iter((0..N as u32).map(|it| member(&format!("sc{it}"), it))));
    for number in 0..count {
        let candidate = |i| HomeCandidate { member: &members[i], load: &loads[i], sent: sent[i] };
        let candidates: Vec<_> = (0..N).map(candidate).collect();
        if let Some(home) = choose_home(ApplicationId { timestamp: 7, number }, needs, &candidates) {
            sent[home.0 as usize] += 1;
        }
    }
    sent
}

#[test]
fn the_most_free_room_wins_and_a_tie_goes_to_the_lower_number() {
    assert_eq!(spread(1, &master(512), [load(9, 8, 10), load(4, 8, 30), load(4, 8, 30)]), [0, 1, 0]);
}

#[test]
fn a_burst_spreads_in_proportion_to_free_room() {
    assert_eq!(spread(40, &master(512), [load(40, 8, 300), load(40, 8, 100)]), [30, 10]);
}

#[test]
fn room_on_one_node_beats_more_room_in_scraps() {
    let mut scraps = load(400, 8, 100);
    scraps.unlabelled.largest_free = Resources::new(256, 64);
    assert_eq!(spread(2, &master(512), [scraps, load(1, 8, 1)]), [0, 2]);
}

#[test]
fn only_a_subcluster_with_a_large_enough_node_is_chosen_even_when_full() {
    let large = master(16 * 1024);
    assert_eq!(spread(5, &large, [load(10, 8, 80), load(1, 32, 0)]), [0, 5]);
    assert_eq!(spread(5, &large, [load(10, 8, 80), Load::default()]), [0, 0]);
}

#[test]
fn an_unmanaged_master_prefers_room_but_needs_no_node() {
    assert_eq!(spread(2, &unmanaged(), [Load::default(), load(1, 8, 8)]), [0, 2]);
    assert_eq!(spread(2, &unmanaged(), [Load::default()]), [2]);
}

#[test]
fn full_subclusters_share_the_backlog_by_capacity() {
    let [small, large] = spread(400, &master(512), [load(10, 8, 0), load(30, 8, 0)]);
    assert!(small.abs_diff(100) <= 3 && small + large == 400, "{small} and {large}");
}

#[test]
fn a_master_goes_only_where_its_partition_has_nodes_or_is_lent_some() {
    let on_gpus = Needs { master_label: Some(label("gpu")), ..master(512) };
    assert_eq!(spread(3, &on_gpus, [load(9, 8, 72), with_gpus(load(1, 8, 8), room(1, 8, 0))]), [0, 3]);
    let all_labelled = |lends| with_gpus(Load::default(), Room { lends, ..room(9, 8, 72) });
    assert_eq!(spread(3, &master(512), [all_labelled(false), load(1, 8, 0)]), [0, 3]);
    assert_eq!(spread(3, &master(512), [all_labelled(true), load(1, 8, 0)]), [3, 0]);
}

#[test]
fn the_tasks_label_beats_more_room_but_not_a_start() {
    let needs = Needs { label: Some(label("gpu")), ..master(512) };
    let labelled = |free_gib| with_gpus(load(1, 8, free_gib), room(1, 8, 8));
    assert_eq!(spread(3, &needs, [load(9, 8, 72), labelled(8)]), [0, 3]);
    assert_eq!(spread(3, &needs, [load(9, 8, 72), labelled(0)]), [3, 0]);
    assert_eq!(spread(3, &needs, [load(9, 8, 0), labelled(0)]), [0, 3]);
}

#[test]
fn a_master_waits_for_an_unhealthy_node_only_if_no_healthy_one_could_hold_it() {
    let mut sick = load(10, 8, 80);
    let Room { unhealthy_nodes, largest_nodes, largest_healthy, .. } = &mut sick.unlabelled;
    *unhealthy_nodes = 1;
    *largest_healthy = std::mem::replace(largest_nodes, room(1, 32, 0).largest_nodes);
    let large = master(16 * 1024);
    assert_eq!(spread(5, &large, [sick.clone(), load(1, 32, 0)]), [0, 5]);
    assert_eq!(spread(5, &large, [sick, load(1, 8, 8)]), [5, 0]);
}
