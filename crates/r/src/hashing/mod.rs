//! A quick hash of memory, to tell whether it has changed. It needs to withstand chance, and no attacker.

#[cfg(target_os = "linux")]
pub mod known;

pub const SAMPLE_BYTES: usize = 64;
/// Memory is hashed in blocks of so many samples, so that a write costs the reading of one block and not of a whole vector.
const SAMPLES_IN_BLOCK: usize = 512;

#[derive(Clone, Copy, Default)]
pub struct Hash(pub u64);

impl Hash {
    pub fn add(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

/// Reads one sample in every `stride`, so all of the bytes if that is 1.
pub fn hash_samples(bytes: &[u8], stride: usize) -> Hash {
    let block_bytes = stride * SAMPLES_IN_BLOCK * SAMPLE_BYTES;
    let mut whole = Hash::default();
    whole.add(bytes.len() as u64);
    #[cfg(target_os = "linux")]
    if let Some(blocks) = known::hash_blocks(bytes, block_bytes, |block| hash_block(block, stride)) {
        blocks.iter().for_each(|block| whole.add(block.0));
        return whole;
    }
    bytes.chunks(block_bytes).for_each(|block| whole.add(hash_block(block, stride).0));
    whole
}

/// Call after hashing, and whenever else R may go on to run code.
pub fn expect_writes() {
    #[cfg(target_os = "linux")]
    known::expect_writes();
}

fn hash_block(bytes: &[u8], stride: usize) -> Hash {
    let mut hash = Hash::default();
    let (samples, rest) = bytes.as_chunks::<SAMPLE_BYTES>();
    if !samples.is_empty() {
        // Separate lanes let the processor work on several words at once.
        let mut lanes = [0, 1, 2, 3, 4, 5, 6, 7].map(Hash);
        for sample in samples.iter().step_by(stride) {
            lanes.iter_mut().zip(sample.as_chunks().0).for_each(|(lane, word)| lane.add(u64::from_ne_bytes(*word)));
        }
        lanes.iter().for_each(|lane| hash.add(lane.0));
    }
    let (words, rest) = rest.as_chunks();
    words.iter().for_each(|word| hash.add(u64::from_ne_bytes(*word)));
    rest.iter().for_each(|byte| hash.add(u64::from(*byte)));
    hash
}
