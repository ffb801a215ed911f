use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use arrow_array::BinaryViewArray;
use caslet_values::missing::from_letter;

use super::*;

fn model<K: Hash + Eq + Clone>(known: &mut HashMap<K, u32>, keys: &[K]) -> Vec<u32> {
    let number = |key: &K| {
        let next = known.len() as u32;
        *known.entry(key.clone()).or_insert(next)
    };
    keys.iter().map(number).collect()
}

fn looked_up<K: Hash + Eq>(known: &HashMap<K, u32>, keys: &[K]) -> Vec<u32> {
    keys.iter()
        .map(|key| *known.get(key).unwrap_or(&ABSENT))
        .collect()
}

#[test]
fn keys_are_numbered_as_met_however_they_spread() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut integers, mut texts) = (Integers::new(1 << seed), Texts::default());
        let (mut pairs, mut known, mut known_pairs) =
            (Pairs::default(), HashMap::new(), HashMap::new());
        for batch in 0..12 {
            let reach = 1 << random.u32(1..=seed as u32 + 2 + batch / 2);
            let mut key = |_| match random.u8(..40) {
                0 => [i64::MIN, i64::MAX, 0][random.usize(..3)],
                _ => random.i64(-reach..reach),
            };
            let keys: Vec<i64> = (0..700).map(&mut key).collect();
            let spelled = keys
                .iter()
                .map(|key| format!("{key},").repeat(1 + (key & 3) as usize));
            let (spelled, mut numbers) = (BinaryViewArray::from_iter_values(spelled), vec![0; 700]);
            integers.find(&keys, &mut numbers);
            assert_eq!(numbers, looked_up(&known, &keys));
            texts.find(&spelled, &mut numbers);
            assert_eq!(numbers, looked_up(&known, &keys));

            let levels: Vec<u32> = numbers.iter().rev().copied().collect();
            let both: Vec<_> = numbers.iter().copied().zip(levels.clone()).collect();
            pairs.find(&mut numbers, &levels);
            assert_eq!(numbers, looked_up(&known_pairs, &both));

            let before = known.len();
            let expected = model(&mut known, &keys);
            integers.number(&keys, &mut numbers);
            assert_eq!(numbers, expected);
            texts.number(&spelled, &mut numbers);
            assert_eq!(numbers, expected);
            assert_eq!(texts.number_of(spelled.value(9)), expected[9]);
            assert_eq!(texts.text(expected[9] as usize), spelled.value(9));
            let first = |number| {
                expected
                    .iter()
                    .position(|&own| own as usize == number)
                    .unwrap() as u32
            };
            let firsts: Vec<u32> = (before..known.len()).map(first).collect();
            assert_eq!(first_rows(&numbers, before, known.len()), firsts);

            let levels: Vec<u32> = numbers.iter().rev().copied().collect();
            let both: Vec<_> = numbers.iter().copied().zip(levels.clone()).collect();
            pairs.extend(&mut numbers, known.len(), &levels, known.len());
            assert_eq!(numbers, model(&mut known_pairs, &both));
        }
        let keys: Vec<i64> = (0..300)
            .map(|_| 100 * random.i64(-300..300))
            .chain([i64::MIN])
            .collect();
        let (mut sparse, mut known, mut numbers) =
            (Integers::default(), HashMap::new(), vec![0; 301]);
        model(&mut known, &keys[150..]);
        sparse.number(&keys[150..], &mut numbers);
        sparse.screen();
        sparse.find(&keys, &mut numbers);
        assert_eq!(numbers, looked_up(&known, &keys));
    }
}

#[test]
fn integer_keys_are_equal_only_for_equal_numbers() {
    let edge = (1_u64 << 50) as f64;
    let sizes = [
        5e-324,
        0.5,
        1.0,
        edge - 1.0,
        edge - 0.5,
        edge,
        edge + 1.0,
        f64::MAX,
        f64::INFINITY,
    ];
    let missing = b"_.AZ".map(|letter| from_letter(letter).unwrap());
    let numbers = [&sizes[..], &sizes.map(|size| -size), &missing, &[0.0]].concat();
    let keys: HashSet<i64> = numbers.iter().map(|&number| integer_key(number)).collect();
    assert_eq!(keys.len(), numbers.len());
    assert_eq!([-0.0, -7.0, 42.0].map(integer_key), [0, -7, 42]);
}
