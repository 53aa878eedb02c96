//! The private folders in which replaced files are kept. A file can be kept without a copy only on its own mount, so
//! there can be a folder for each mount. Each is made when it is first needed.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::sys::stat::Mode;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{UnlinkatFlags, geteuid, linkat, unlinkat};

use super::file::{self, Held, Inode, Stamp, link_to};
use crate::JournalSettings;

/// Each store has an empty folder of this name, which is what a confined process sees if it lists the store.
pub const EMPTY_FOLDER: &str = "empty";
/// The store leaves a twentieth of a disk free, or this much if that is less.
const MOST_RESERVE: u64 = 2 << 30;
/// How many copies of files that turned out not to change are held for the next time that they are opened.
const MOST_SPARES: usize = 32;

pub struct Store {
    folders: Vec<Folder>,
    contents: Arc<Mutex<Contents>>,
    spares: VecDeque<(Inode, Stamp, Kept)>,
    next_number: u64,
    /// Names can't be guessed, since the status of a file can be asked for without the supervisor.
    names: RandomState,
    most_bytes: u64,
    most_copied: u64,
}

struct Folder {
    path: PathBuf,
    /// That of the folder's parent, once it has been looked up.
    mount: Option<Option<u64>>,
    open: Option<Arc<File>>,
}

#[derive(Default)]
struct Contents {
    /// By number, and so oldest first.
    items: BTreeMap<u64, Item>,
    /// How many files have been dropped to make room.
    drop_count: u64,
    bytes: u64,
}

struct Item {
    folder: Arc<File>,
    name: String,
    bytes: u64,
}

/// A claim on a file in the store. The file goes with the last claim, or earlier if the store needs the room.
#[derive(Clone)]
pub struct Kept(Arc<Claim>);

struct Claim {
    number: u64,
    contents: Arc<Mutex<Contents>>,
}

impl Store {
    pub fn new(settings: &JournalSettings) -> Self {
        Self {
            folders: settings.stores.iter().cloned().map(Folder::new).collect(),
            contents: Arc::default(),
            spares: VecDeque::new(),
            next_number: 0,
            names: RandomState::new(),
            most_bytes: settings.store_bytes,
            most_copied: settings.copy_bytes,
        }
    }

    /// Those that the store has already are skipped.
    pub fn add_folders(&mut self, paths: &[PathBuf]) {
        for path in paths {
            if self.folders.iter().all(|folder| folder.path != *path) {
                self.folders.push(Folder::new(path.clone()));
            }
        }
    }

    /// The number that the next file will get. In the methods below, files from `floor` on don't give way to the new one.
    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    pub fn drop_count(&self) -> u64 {
        lock(&self.contents).drop_count
    }

    /// Keeps the file itself, by a hard link.
    pub fn link(&mut self, held: &Held, floor: u64) -> Option<Kept> {
        let bytes = held.status.blocks() * 512;
        let folder = self.folder_beside(held)?;
        self.make_room(&folder, bytes, 0, floor).then_some(())?;
        let name = self.next_name();
        linkat(AT_FDCWD, &held.link(), &folder, name.as_str(), AtFlags::AT_SYMLINK_FOLLOW).ok()?;
        Some(self.add(Item { folder, name, bytes }))
    }

    /// Keeps the file's bytes from `start` on.
    pub fn copy(&mut self, held: &Held, start: u64, floor: u64) -> Option<Kept> {
        let is_same = |(inode, stamp, _): &(Inode, Stamp, Kept)| (*inode, *stamp) == (held.inode(), held.stamp());
        let spare = self.spares.iter().position(is_same).filter(|_| start == 0);
        if let Some((.., kept)) = spare.and_then(|index| self.spares.remove(index)).filter(|spare| spare.2.is_there()) {
            return Some(kept);
        }

        let bytes = held.status.len() - start;
        let mut source = File::open(held.link()).ok()?;
        let folder = self.folder_beside(held).or_else(|| self.folders.iter_mut().find_map(Folder::open))?;
        let (kept, mut target) = self.create(&folder)?;
        let is_shared = start == 0 && file::reflink(&source, &target);
        let copied = if is_shared { 0 } else { bytes };
        (copied <= self.most_copied && self.make_room(&folder, bytes, copied, floor)).then_some(())?;
        if !is_shared {
            source.seek(SeekFrom::Start(start)).and_then(|_| io::copy(&mut source.take(bytes), &mut target)).ok()?;
        }
        let mut contents = lock(&self.contents);
        contents.items.get_mut(&kept.0.number)?.bytes = bytes;
        contents.bytes += bytes;
        drop(contents);
        Some(kept)
    }

    /// Makes an empty file that can be moved to where `held` is. With a reflink, a copy is as cheap, so there is none.
    pub fn make_stand_in(&mut self, held: &Held, source: &File) -> Option<Kept> {
        let folder = self.folder_beside(held)?;
        let (kept, target) = self.create(&folder)?;
        (!file::reflink(source, &target)).then_some(kept)
    }

    pub fn add_spare(&mut self, inode: Inode, stamp: Stamp, kept: Kept) {
        self.spares.push_back((inode, stamp, kept));
        if self.spares.len() > MOST_SPARES {
            self.spares.pop_front();
        }
    }

    /// Drops the oldest files from each disk that is nearly full.
    pub fn give_way(&mut self) {
        let folders: Vec<_> = self.folders.iter().filter_map(|folder| folder.open.clone()).collect();
        for folder in folders {
            self.make_room(&folder, 0, 0, u64::MAX);
        }
    }

    pub fn close(&mut self) {
        lock(&self.contents).items.clear();
        for folder in self.folders.drain(..).filter(|folder| folder.open.is_some()) {
            let _ = fs::remove_dir_all(folder.path);
        }
    }

    /// `bytes` count against the bound, and `new_bytes` of them will be taken from the disk.
    fn make_room(&mut self, folder: &Arc<File>, bytes: u64, new_bytes: u64, floor: u64) -> bool {
        let shortfall = || {
            let Ok(disk) = fstatvfs(folder) else { return 0 };
            let reserve = (disk.blocks() * disk.fragment_size() / 20).min(MOST_RESERVE);
            // A file system that reports no size has no limit that could be kept to.
            let needed = if disk.blocks() == 0 { 0 } else { reserve + new_bytes };
            needed.saturating_sub(disk.blocks_available() * disk.fragment_size())
        };
        if lock(&self.contents).bytes + bytes <= self.most_bytes && shortfall() == 0 {
            return true;
        }
        self.spares.clear();
        let mut contents = lock(&self.contents);
        let excess = (contents.bytes + bytes).saturating_sub(self.most_bytes);
        // Older files are dropped for a new one only if that is enough. A disk that is full already gets what there is.
        let is_here = |item: &Item| Arc::ptr_eq(&item.folder, folder);
        contents.drop_oldest(excess, floor, true, |_| true)
            && contents.drop_oldest(shortfall(), floor, bytes > 0, is_here)
    }

    fn create(&mut self, folder: &Arc<File>) -> Option<(Kept, File)> {
        let name = self.next_name();
        let flags = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY | OFlag::O_CLOEXEC;
        let file = openat(folder, name.as_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR).ok()?;
        // The supervisor has the mask of its last caller.
        let _ = nix::sys::stat::fchmod(&file, Mode::S_IRUSR | Mode::S_IWUSR);
        Some((self.add(Item { folder: folder.clone(), name, bytes: 0 }), file.into()))
    }

    fn next_name(&self) -> String {
        format!("{:016x}", self.names.hash_one(self.next_number))
    }

    fn add(&mut self, item: Item) -> Kept {
        let number = self.next_number;
        self.next_number += 1;
        let mut contents = lock(&self.contents);
        contents.bytes += item.bytes;
        contents.items.insert(number, item);
        Kept(Arc::new(Claim { number, contents: self.contents.clone() }))
    }

    fn folder_beside(&mut self, held: &Held) -> Option<Arc<File>> {
        let mount = mount_of(&held.handle)?;
        self.folders.iter_mut().find_map(|folder| (folder.mount() == Some(mount)).then(|| folder.open())?)
    }
}

impl Folder {
    fn new(path: PathBuf) -> Self {
        Self { path, mount: None, open: None }
    }

    fn mount(&mut self) -> Option<u64> {
        *self.mount.get_or_insert_with(|| mount_of(&Held::at(self.path.parent()?).ok()?.handle))
    }

    fn open(&mut self) -> Option<Arc<File>> {
        if self.open.is_none() {
            self.open = make_folder(&self.path).ok().map(Arc::new);
        }
        self.open.clone()
    }
}

impl Contents {
    /// Drops files below `floor` until `bytes` are free, and returns whether they are.
    fn drop_oldest(&mut self, bytes: u64, floor: u64, is_all_or_none: bool, helps: impl Fn(&Item) -> bool) -> bool {
        let (mut freed, mut numbers) = (0, Vec::new());
        for (number, item) in self.items.range(..floor).filter(|(_, item)| item.bytes > 0 && helps(item)) {
            if freed >= bytes {
                break;
            }
            freed += item.bytes;
            numbers.push(*number);
        }
        if freed >= bytes || !is_all_or_none {
            self.drop_count += numbers.len() as u64;
            numbers.into_iter().for_each(|number| self.remove(number));
        }
        freed >= bytes
    }

    fn remove(&mut self, number: u64) {
        if let Some(item) = self.items.remove(&number) {
            self.bytes -= item.bytes;
            let _ = unlinkat(&item.folder, item.name.as_str(), UnlinkatFlags::NoRemoveDir);
        }
    }
}

impl Kept {
    /// Copies it to a new file.
    pub fn copy_to(&self, path: &Path) -> io::Result<()> {
        let mut source = File::open(self.path()?)?;
        let mut target = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file::write_from(&mut source, &mut target, 0).inspect_err(|_| drop(fs::remove_file(path)))
    }

    /// A file that was kept earlier has a lower one.
    pub fn number(&self) -> u64 {
        self.0.number
    }

    pub fn is_there(&self) -> bool {
        lock(&self.0.contents).items.contains_key(&self.0.number)
    }

    /// It leads through the descriptor of the store's folder, wherever that folder now is.
    pub fn path(&self) -> io::Result<PathBuf> {
        let contents = lock(&self.0.contents);
        let item = contents.items.get(&self.0.number).ok_or(io::ErrorKind::NotFound)?;
        Ok(link_to(&item.folder).join(&item.name))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.contents).remove(self.number);
    }
}

fn lock(contents: &Mutex<Contents>) -> MutexGuard<'_, Contents> {
    contents.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// The folder is locked for as long as this process lives, which tells it from one whose guard and owner were both killed.
fn make_folder(path: &Path) -> io::Result<File> {
    remove_abandoned(path);
    DirBuilder::new().mode(0o700).create(path)?;
    let held = Held::at(path)?;
    if !is_private_folder(&held.status) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    fs::set_permissions(held.link(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let folder = File::open(held.link())?;
    let _ = folder.lock();
    // The folder may be in a project.
    fs::create_dir(link_to(&folder).join(EMPTY_FOLDER))?;
    fs::write(link_to(&folder).join(".gitignore"), "*\n")?;
    Ok(folder)
}

/// A store's name is a prefix, a dash and a random part. One that is still empty may not have been locked yet.
fn remove_abandoned(beside: &Path) {
    let prefix_of = |path: &Path| Some(path.file_name()?.to_str()?.rsplit_once('-')?.0.to_owned());
    let Some((parent, prefix)) = beside.parent().zip(prefix_of(beside)) else { return };
    for path in fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if prefix_of(&path).as_ref() == Some(&prefix)
            && let Ok(held) = Held::at(&path)
            && is_private_folder(&held.status)
            && held.link().join(".gitignore").exists()
            && File::open(held.link()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(path);
        }
    }
}

fn is_private_folder(status: &Metadata) -> bool {
    status.is_dir() && status.uid() == geteuid().as_raw()
}

/// Two mounts of one file system have the same device, but no link can be made from one to the other.
fn mount_of(file: &impl AsFd) -> Option<u64> {
    let about = fs::read_to_string(link_to(file).to_str()?.replace("/fd/", "/fdinfo/")).ok()?;
    about.lines().find_map(|line| line.strip_prefix("mnt_id:")?.trim().parse().ok())
}
