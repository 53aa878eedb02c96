//! Which pages a request drew on, and when each is sent to the owner. `R/plots.R` turns a page into an image.
//!
//! The devices themselves say when they are drawn on and when a page ends. A page is sent as it ends. A page that
//! is still open is sent when R stops, at a prompt or at the end of the request, and stays open so that code can add to it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::CString;
use std::time::{Duration, Instant};

use crate::libr::device::{Device, Observer, PageEnd};
use crate::libr::helpers::{self, Argument};
use crate::libr::{self, Object, definitions};
use crate::messages::{EvalMode, Event, Outcome, PlotStyle};
use crate::mode::{self, Mode};
use crate::{connection, image_files, platform};

/// Each draft is an image of the whole page, so a request's drafts may take only this long, plus a tenth of its running time.
const DRAFT_BUDGET: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Watched {
    device: Device,
    kind: Kind,
    /// The number in the name of the open page's file.
    pages_begun: u32,
    /// Identifies the open page, among those of all devices.
    page: u32,
    /// The request has drawn on the open page since the page was last sent.
    is_changed: bool,
}

/// How a device's pages become images. Each object is the R code's description of the device and its files.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The worker reads its pixels, and writes its files. If an error has left it diverted, its pages are drawn again.
    Canvas(Object),
    /// It writes a file as each page ends. An open page is drawn again.
    Files(Object),
    /// It was opened before this worker was forked from a checkpoint, so its file belongs to the original worker.
    InheritedFiles(Object),
    /// A console's window, or its `Rplots.pdf`. Every page is drawn again.
    Screen,
    InheritedScreen,
}

impl Kind {
    fn files(self) -> Option<Object> {
        match self {
            Self::Canvas(files) | Self::Files(files) | Self::InheritedFiles(files) => Some(files),
            Self::Screen | Self::InheritedScreen => None,
        }
    }
}

/// A page that has to be drawn again to get its image. It waits, because drawing isn't safe inside a device's callback.
#[derive(Clone, Copy)]
struct Undrawn {
    page: u32,
    files: Object,
    snapshot: Object,
}

thread_local! {
    static WATCHED: RefCell<Vec<Watched>> = const { RefCell::new(Vec::new()) };
    static UNDRAWN: RefCell<VecDeque<Undrawn>> = const { RefCell::new(VecDeque::new()) };
    static LAST_PAGE: Cell<u32> = const { Cell::new(0) };
    static STYLE: Cell<Option<PlotStyle>> = const { Cell::new(None) };
    /// When the request began, and how long its drafts have taken.
    static DRAFTS: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
    static ARE_WANTED: Cell<bool> = const { Cell::new(false) };
    /// Pages that aren't wanted now are kept as snapshots, which costs far less than making images of them.
    static ARE_KEPT: Cell<bool> = const { Cell::new(false) };
    /// Why the first of the request's images that could not be sent was lost.
    static LOSS: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Starts watching the current device, unless that is done already. `files` is NULL for a console's screen.
pub fn watch_current_device(files: Object, is_canvas: bool) {
    let Some(device) = Device::current().filter(|device| !device.is_observed() && !platform::is_forked()) else {
        return;
    };
    let kind = match (files.is_null(), is_canvas) {
        (true, _) => Kind::Screen,
        (false, true) => Kind::Canvas(files.keep()),
        (false, false) => Kind::Files(files.keep()),
    };
    let watched = Watched { device, kind, pages_begun: 0, page: next_page(), is_changed: false };
    WATCHED.with_borrow_mut(|all| all.push(watched));
    device.observe(Observer { on_drawing, on_page_end });
    if is_canvas {
        definitions::track(device);
    }
}

/// Call in a worker that was just forked from a checkpoint, before it moves figures to new devices. A canvas has no open
/// file, so its figure stays where it is.
pub fn disown_devices() {
    WATCHED.with_borrow_mut(|all| {
        for watched in all {
            watched.kind = match watched.kind {
                Kind::Files(files) => Kind::InheritedFiles(files),
                Kind::Screen => Kind::InheritedScreen,
                kind => kind,
            };
        }
    });
}

/// The R code's description of the current device, TRUE if it is a console's screen, or NULL if it is the user's own.
pub fn describe_current_device() -> Object {
    Device::current().and_then(find).map_or(libr::null(), |watched| watched.kind.files().unwrap_or(libr::logical(true)))
}

/// Makes it an error to draw on the current device, because its file belongs to the worker that this one was forked from.
/// The device can still be closed.
pub fn lose_current_device() {
    fn refuse(_: Device) {
        libr::raise(c"%s", c"this device's file was lost when the workspace went back or was copied; use dev.off(), and open a new one")
    }
    fn on_page_end(device: Device, end: PageEnd, _: &dyn Fn()) {
        if end != PageEnd::Close {
            refuse(device);
        }
    }
    if let Some(device) = Device::current().filter(|device| !device.is_observed()) {
        device.observe(Observer { on_drawing: refuse, on_page_end });
    }
}

/// A request without a style doesn't want its plots.
pub fn begin_request(style: Option<PlotStyle>, are_kept: bool) {
    connection::current().temp_folder.restore();
    ARE_KEPT.set(are_kept);
    if STYLE.replace(style) != style {
        match style {
            Some(PlotStyle { format, width, height, resolution, .. }) => helpers::call(
                c"set_plot_style",
                &[format.name().into(), width.into(), height.into(), resolution.into()],
            ),
            None => helpers::call(c"set_plot_style", &[]),
        };
    }
    if style.is_some() && mode::current() == Mode::Console {
        helpers::call(c"begin_screen_request", &[]);
    } else if let Some(files) = style.and(Device::current()).and_then(find).and_then(|watched| watched.kind.files()) {
        helpers::call(c"prepare_device", &[files.into()]);
    }
    ARE_WANTED.set(style.is_some());
    DRAFTS.set(style.filter(|style| style.drafts).map(|_| (Instant::now(), Duration::ZERO)));
    if wants_saved_images() {
        helpers::call(c"watch_saved_images", &[true.into()]);
    }
}

/// Call before and after a client's code runs at the person's `browser()` prompt, in the middle of the person's request.
pub fn set_wanted(are_wanted: bool) {
    ARE_WANTED.set(are_wanted);
    if let Some(message) = LOSS.take() {
        helpers::call(c"print_loss", &[message.as_str().into()]);
    }
}

/// Sends the remaining images, and returns the request's outcome. A request that has lost an image is no success.
pub fn end_request(outcome: Outcome, eval_mode: EvalMode) -> Outcome {
    let mut outcome = if send_pages() { outcome } else { Outcome::Interrupted };
    if let Some(message) = LOSS.take() {
        if outcome != Outcome::Success || eval_mode.is_as_typed() {
            helpers::call(c"print_loss", &[message.as_str().into()]);
        }
        if outcome == Outcome::Success {
            helpers::call(c"fail_for_loss", &[message.as_str().into()]);
            outcome = Outcome::Error;
        }
    }
    ARE_KEPT.set(false);
    if wants_saved_images() {
        helpers::call(c"watch_saved_images", &[false.into()]);
    }
    if ARE_WANTED.take() && mode::current() == Mode::Console {
        helpers::call(c"end_screen_request", &[]);
    }
    outcome
}

/// Images are sent at moments when an R error would break the code that is drawing, so a loss is reported at the request's end.
pub fn note_loss(message: String) {
    LOSS.set(LOSS.take().or(Some(message)));
}

/// Raises an R error unless a device can make its file in the temp folder. The device's own error would give no cause.
/// May jump.
pub fn check_temp_folder() {
    let folder = &connection::current().temp_folder;
    folder.restore();
    let Err(error) = image_files::try_to_create(folder.path()) else { return };
    let message = CString::new(format!("{}: {error}", folder.path().display())).unwrap_or_default();
    // The jump would skip destructors, so the error is dropped first and the short message is leaked.
    drop(error);
    libr::raise(c"a plot cannot be written in %s", Box::leak(message.into_boxed_c_str()))
}

/// Sends all that the request has drawn so far. Drawing can take long, so an interrupt drops the remaining pages, and the
/// result is then false.
pub fn send_pages() -> bool {
    while let Some(watched) = first_changed() {
        update(watched.device, |watched| watched.is_changed = false);
        if let Kind::Canvas(files) = watched.kind
            && !definitions::is_unfinished(watched.device)
        {
            helpers::call(c"send_open_canvas", &[watched.page.into(), files.into()]);
        } else {
            draw_later(watched, watched.device.snapshot());
        }
    }
    let is_complete = draw_finished_pages();
    if wants_saved_images() {
        helpers::call(c"send_saved_images", &[]);
    }
    is_complete
}

/// Call between two expressions. The next may run for long, and the worker can't draw in the middle of it.
pub fn send_drafts() {
    let Some((began, spent)) = DRAFTS.get().filter(|(began, spent)| *spent < DRAFT_BUDGET + began.elapsed() / 10)
    else {
        return;
    };
    let start = Instant::now();
    if !send_pages() {
        libr::set_interrupt_pending(true);
    }
    DRAFTS.set(Some((began, spent + start.elapsed())));
}

fn wants_saved_images() -> bool {
    ARE_WANTED.get() && STYLE.get().is_some_and(|style| style.saved)
}

/// Call from running code, at a moment when drawing is safe. An interrupt that arrives meanwhile is passed on to the code.
pub fn send_finished_pages() {
    if !platform::is_forked() && !draw_finished_pages() {
        libr::set_interrupt_pending(true);
    }
}

/// The current screen's page is about to be replaced, in a way that the device won't report.
pub fn end_screen_page() {
    let Some(watched) = Device::current().and_then(find).filter(|_| !platform::is_forked()) else { return };
    if watched.is_changed {
        draw_later(watched, watched.device.snapshot());
    }
    turn_page(watched.device);
}

fn draw_finished_pages() -> bool {
    let mut is_interrupted = false;
    while let Some(Undrawn { page, files, snapshot }) = UNDRAWN.with_borrow_mut(VecDeque::pop_front) {
        if !ARE_WANTED.get() {
            helpers::call(c"keep_snapshot", &[snapshot.into()]);
        } else if !is_interrupted {
            let drawn = helpers::call(c"send_snapshot", &[page.into(), files.into(), snapshot.into()]);
            is_interrupted = drawn.is_some_and(|drawn| !drawn.is_true());
        }
        files.release();
        snapshot.release();
    }
    !is_interrupted
}

fn on_drawing(device: Device) {
    let Some(watched) = find(device) else { return };
    if (ARE_WANTED.get() || ARE_KEPT.get()) && !watched.is_changed && !platform::is_forked() {
        update(device, |watched| watched.is_changed = true);
        connection::current().output.send_while_running(&Event::Drawing { page: watched.page });
    }
}

/// May jump.
fn on_page_end(device: Device, end: PageEnd, end_page: &dyn Fn()) {
    let watched = find(device).expect("only watched devices are observed");
    if end == PageEnd::Close {
        WATCHED.with_borrow_mut(|all| all.retain(|watched| watched.device != device));
    }
    if platform::is_forked() {
        // The files are the parent's, and a fork that wrote its own pages there would spoil them.
        return if watched.kind.files().is_none() {
            end_page()
        };
    }
    match watched.kind {
        // Its files lead nowhere by now, so closing only frees the device.
        Kind::InheritedFiles(_) | Kind::InheritedScreen if end == PageEnd::Close => end_page(),
        Kind::InheritedFiles(_) | Kind::InheritedScreen => {}
        // A window that redraws itself is still showing the same page.
        Kind::Screen if end == PageEnd::Replay => end_page(),
        Kind::Canvas(files) if !definitions::is_unfinished(device) => {
            turn_page(device);
            if watched.pages_begun > 0 {
                let Watched { page, pages_begun, is_changed, .. } = watched;
                helpers::call(
                    c"finish_canvas_page",
                    &[page.into(), files.into(), pages_begun.into(), is_changed.into()],
                );
            }
            update(device, |open| open.pages_begun += 1);
            end_page();
        }
        Kind::Canvas(_) | Kind::Screen => {
            if watched.is_changed {
                draw_later(watched, device.snapshot_at(end));
            }
            turn_page(device);
            end_page();
        }
        Kind::Files(files) => finish_page_file(watched, files, end, end_page),
    }
    if let Some(files) = watched.kind.files().filter(|_| end == PageEnd::Close) {
        files.release();
    }
}

/// May jump.
fn finish_page_file(watched: Watched, files: Object, end: PageEnd, end_page: &dyn Fn()) {
    if watched.is_changed {
        draw_later(watched, watched.device.snapshot_at(end));
    }
    turn_page(watched.device);
    if end != PageEnd::Close {
        check_temp_folder();
    }
    update(watched.device, |open| open.pages_begun += 1);
    end_page();

    if watched.is_changed {
        let arguments: [Argument; 3] = [watched.page.into(), files.into(), watched.pages_begun.into()];
        // The file is missing if something emptied the temp folder, and then the snapshot has to serve.
        if helpers::call(c"send_page_file", &arguments).is_some_and(Object::is_true)
            && let Some(unneeded) = UNDRAWN.with_borrow_mut(VecDeque::pop_back)
        {
            unneeded.files.release();
            unneeded.snapshot.release();
        }
    }
}

fn turn_page(device: Device) {
    update(device, |open| (open.page, open.is_changed) = (next_page(), false));
}

fn draw_later(watched: Watched, snapshot: Object) {
    let snapshot = snapshot.keep();
    let undrawn = Undrawn { page: watched.page, files: watched.kind.files().unwrap_or(libr::null()).keep(), snapshot };
    UNDRAWN.with_borrow_mut(|queue| queue.push_back(undrawn));
}

fn next_page() -> u32 {
    LAST_PAGE.set(LAST_PAGE.get() + 1);
    LAST_PAGE.get()
}

fn find(device: Device) -> Option<Watched> {
    WATCHED.with_borrow(|all| all.iter().copied().find(|watched| watched.device == device))
}

fn first_changed() -> Option<Watched> {
    WATCHED.with_borrow(|all| all.iter().copied().find(|watched| watched.is_changed))
}

fn update(device: Device, change: impl FnOnce(&mut Watched)) {
    WATCHED.with_borrow_mut(|all| all.iter_mut().find(|watched| watched.device == device).map(change));
}
