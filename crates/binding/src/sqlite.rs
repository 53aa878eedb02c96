//! SQLite, for the versions of Node that better-sqlite3 has no binary for. Unlike the addon's other methods, these block, as that
//! package's do. `src/history/connection.ts` says what each one means.

use std::cell::Cell;
use std::time::Duration;

use napi::Env;
use napi::bindgen_prelude::{BigInt, Buffer, Either5, FunctionRef, Null};
use napi_derive::napi;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

type JsValue = Either5<Null, f64, BigInt, String, Buffer>;
/// The status becomes the error's `code` in JavaScript.
type Result<T> = napi::Result<T, &'static str>;

thread_local! {
    /// rusqlite takes only functions that could move to another thread, so they can't hold this themselves.
    static ENV: Cell<Option<Env>> = const { Cell::new(None) };
}

#[napi]
pub struct SqliteDriver {
    connection: Option<Connection>,
}

#[napi]
impl SqliteDriver {
    #[napi(constructor)]
    pub fn new(path: String, is_read_only: bool, lock_wait_ms: u32) -> Result<Self> {
        let writing = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let flags = if is_read_only { OpenFlags::SQLITE_OPEN_READ_ONLY } else { writing };
        let connection = Connection::open_with_flags(path, flags).map_err(to_js_error)?;
        connection.busy_timeout(Duration::from_millis(lock_wait_ms.into())).map_err(to_js_error)?;
        Ok(Self { connection: Some(connection) })
    }

    #[napi]
    pub fn exec(&self, text: String) -> Result<()> {
        self.with_connection(|connection| connection.execute_batch(&text))
    }

    #[napi(ts_args_type = "text: string, params: unknown[]")]
    pub fn run(&self, text: String, params: Vec<JsValue>) -> Result<i64> {
        self.with_connection(|connection| {
            connection.prepare_cached(&text)?.execute(params_from_iter(params.into_iter().map(to_sql)))?;
            Ok(connection.last_insert_rowid())
        })
    }

    #[napi(ts_args_type = "text: string, params: unknown[]", ts_return_type = "unknown[][]")]
    pub fn rows(&self, text: String, params: Vec<JsValue>) -> Result<Vec<Vec<JsValue>>> {
        self.with_connection(|connection| {
            let mut statement = connection.prepare_cached(&text)?;
            let width = statement.column_count();
            let read = |row: &rusqlite::Row| (0..width).map(|column| row.get_ref(column).map(to_js)).collect();
            statement.query_map(params_from_iter(params.into_iter().map(to_sql)), read)?.collect()
        })
    }

    #[napi]
    pub fn is_in_transaction(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| !connection.is_autocommit())
    }

    #[napi(ts_args_type = "name: string, body: (value: unknown) => string")]
    pub fn define(&self, env: Env, name: String, body: FunctionRef<JsValue, String>) -> Result<()> {
        ENV.set(Some(env));
        let function = move |context: &mut Context| {
            let env = ENV.get().expect("a connection stays on its thread");
            // Without a scope of its own, each call's strings would be kept until the whole query had ended.
            env.run_in_scope(|| body.borrow_back(&env)?.call(to_js(context.get_raw(0))))
                .map_err(|error| rusqlite::Error::UserFunctionError(error.reason.clone().into()))
        };
        self.with_connection(|connection| {
            connection.create_scalar_function(name.as_str(), 1, FunctionFlags::SQLITE_UTF8, function)
        })
    }

    #[napi]
    pub fn close(&mut self) {
        self.connection = None;
    }

    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let closed = || napi::Error::new("SQLITE_MISUSE", "the connection is closed");
        work(self.connection.as_ref().ok_or_else(closed)?).map_err(to_js_error)
    }
}

fn to_sql(value: JsValue) -> Value {
    match value {
        Either5::A(Null) => Value::Null,
        Either5::B(number) => Value::Real(number),
        Either5::C(integer) => Value::Integer(integer.get_i64().0),
        Either5::D(text) => Value::Text(text),
        Either5::E(bytes) => Value::Blob(bytes.into()),
    }
}

fn to_js(value: ValueRef) -> JsValue {
    match value {
        ValueRef::Null => Either5::A(Null),
        ValueRef::Real(number) => Either5::B(number),
        ValueRef::Integer(integer) => Either5::C(integer.into()),
        ValueRef::Text(text) => Either5::D(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Either5::E(bytes.into()),
    }
}

fn to_js_error(error: rusqlite::Error) -> napi::Error<&'static str> {
    let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    napi::Error::new(if is_busy { "SQLITE_BUSY" } else { "SQLITE_ERROR" }, error.to_string())
}
