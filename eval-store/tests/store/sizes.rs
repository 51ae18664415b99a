//! Large payloads, many records, and what they take on disk.

use std::fs;

use smial_transport::limits::{BATCH_BYTES, MAX_BATCH_RECORDS, MAX_RECORD_BYTES};
use smial_transport::{Batch, Payload, Payloads, Row};

use crate::{dense, new_store, noise, read, seal};

#[test]
fn the_largest_payload_comes_back_whole() {
    let (_folder, store) = new_store();
    let large = Batch { expected: Payloads::default(), ..dense(1, 1, noise(MAX_RECORD_BYTES)) };
    let shard = seal(&store, "run", [dense(0, 1, vec![1]), large.clone(), dense(2, 1, vec![2])]);
    let batches = read(&shard, true);
    assert_eq!(batches.iter().map(Batch::len).collect::<Vec<_>>(), [1, 1, 1]);
    assert!(batches[1].responses == large.responses);
}

#[test]
fn dense_records_come_back_in_full_batches() {
    let (_folder, store) = new_store();
    let data = noise(3000 * 64);
    let shard =
        seal(&store, "run", (0..50).rev().map(|number| dense(number * 3000, 3000, data.clone())));
    let lens: Vec<_> = read(&shard, false).iter().map(Batch::len).collect();
    assert_eq!(lens, [MAX_BATCH_RECORDS, MAX_BATCH_RECORDS, 150_000 - 2 * MAX_BATCH_RECORDS]);

    let batches = read(&shard, true);
    let full = BATCH_BYTES * 9 / 10..=BATCH_BYTES;
    assert!(batches.iter().rev().skip(1).all(|batch| full.contains(&batch.payload_bytes())));
    let responses: Vec<_> = batches.iter().map(|batch| &batch.responses.data()[..]).collect();
    assert!(responses.concat() == data.repeat(50));
}

#[test]
fn text_is_compressed_and_noise_is_written_once() {
    let (folder, store) = new_store();
    let len = 1 << 20;
    for (run, data, most) in [
        ("text", b"0123456789abcdef".repeat(len / 16), len / 10),
        ("noise", noise(len), len * 11 / 10),
    ] {
        let shard = seal(
            &store,
            run,
            [Batch { responses: Payloads::default(), ..dense(0, 4, data.clone()) }],
        );
        let files = fs::read_dir(folder.path().join(run).join("0")).unwrap();
        let stored: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(stored <= most as u64, "{run} takes {stored} bytes");
        let last = shard.lookup(3.into()).unwrap().unwrap();
        assert!(last.expected.cursor().take() == Payload::Bytes(&data[len / 4 * 3..]));
    }
}

#[test]
fn scattered_ids_that_fill_several_tables_come_back_joined_and_in_order() {
    const TASKS: usize = 30_000;
    let (folder, store) = new_store();
    let data = noise(TASKS + 1000);
    let id = |number: usize| (number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let payload = |number: usize| Payload::Bytes(&data[number..][..1000]);
    let side = |number| Row { id: id(number).into(), ..Row::default() };
    let task = |it| Row { sent_ns: 1, delivered_ns: 2, expected: payload(it), ..side(it) };
    let response = |it| Row { answered_ns: 3, response: payload(it), ..side(it) };
    let batches = [(0..TASKS).rev().map(response).collect(), (0..TASKS).map(task).collect()];
    let batches = read(&seal(&store, "run", batches), true);

    let files = fs::read_dir(folder.path().join("run/0")).unwrap().map(|it| it.unwrap().path());
    assert!(files.filter(|path| path.extension().is_some_and(|it| it == "sst")).count() > 1);
    let mut numbers: Vec<_> = (0..TASKS).collect();
    numbers.sort_by_key(|&number| id(number));
    let found = batches.iter().flat_map(Batch::rows).map(|it| (it.id, it.expected, it.response));
    assert!(found.eq(numbers.into_iter().map(|it| (id(it).into(), payload(it), payload(it)))));
}
