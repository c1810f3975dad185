//! The queries with which SQLite sorts each table of events, and joins it to its launches and stacks.

use crate::nsight::rows::Database;
use crate::nsight::schema::{self, ID_BITS, Table};

/// Makes the temporary tables of launches and of stacks.
pub fn prepare(database: &Database) -> rusqlite::Result<()> {
    database.execute(
        "CREATE TEMP TABLE launches (launchProcess, launchId, launchStart, launchEnd, launchName, launchTid,
             PRIMARY KEY (launchProcess, launchId)) WITHOUT ROWID;
         CREATE TEMP TABLE chains (chainTable, chainId, frames, PRIMARY KEY (chainTable, chainId)) WITHOUT ROWID",
    )?;
    for table in schema::CALLS.map(|(_, table, _)| table).into_iter().chain([schema::OTHER_CALLS]) {
        if database.has(table, &["globalTid", "correlationId", "start", "end", "nameId"])? {
            // A driver call inside a runtime call has the same id, and the outer one is the launch.
            database.execute(&format!(
                "INSERT OR IGNORE INTO launches SELECT globalTid >> {ID_BITS}, correlationId, start, end, nameId, globalTid
                 FROM {} ORDER BY start, end DESC",
                table.name
            ))?;
        }
    }
    for table @ Table { name, .. } in [schema::CALL_CHAINS, schema::SAMPLE_CHAINS] {
        if database.has(table, &["id", "symbol", "module", "stackDepth"])? {
            let has_address = database.has(table, &["originalIP"])?;
            let address = if has_address { "CAST(ifnull(originalIP, 0) AS INTEGER)" } else { "0" };
            database.execute(&format!(
                "INSERT OR IGNORE INTO chains SELECT '{name}', id,
                     group_concat(ifnull(symbol, -1) || ' ' || ifnull(module, -1) || ' ' || {address}, ' ' ORDER BY stackDepth)
                 FROM {name} GROUP BY id"
            ))?;
        }
    }
    if infers_states(database)? {
        prepare_waits(database)?;
    }
    Ok(())
}

/// Whether the switches do not say why a thread left its CPU, as in the exports of 2023, but its calls can.
fn infers_states(database: &Database) -> rusqlite::Result<bool> {
    Ok(database.has(schema::SWITCHES, &["start", "globalTid"])?
        && !database.has(schema::SWITCHES, &["threadState"])?
        && database.has(schema::BLOCKING_CALLS, &["start", "end", "globalTid"])?)
}

/// Makes the temporary tables of blocking calls, and of the time from which each process's were traced.
fn prepare_waits(database: &Database) -> rusqlite::Result<()> {
    let calls = schema::BLOCKING_CALLS.name;
    database.execute(&format!(
        "CREATE TEMP TABLE waits (waitTid, waitStart, waitEnd, PRIMARY KEY (waitTid, waitStart)) WITHOUT ROWID;
         INSERT OR IGNORE INTO waits SELECT globalTid, start, end FROM {calls} ORDER BY end DESC;
         CREATE TEMP TABLE watched (watchedProcess PRIMARY KEY, watchedFrom) WITHOUT ROWID;
         INSERT OR IGNORE INTO watched SELECT globalTid >> {ID_BITS}, min(start) FROM {calls} GROUP BY 1"
    ))
}

/// A thread that left its CPU inside a blocking call was blocked, and one that left it outside any was preempted.
fn inferred_state() -> String {
    format!(
        ", CASE WHEN start < (SELECT waitEnd FROM waits WHERE waitTid = +globalTid AND waitStart <= +start
                             ORDER BY waitStart DESC LIMIT 1) THEN {}
                WHEN start >= (SELECT watchedFrom FROM watched WHERE watchedProcess = globalTid >> {ID_BITS}) THEN {}
           END AS threadState",
        schema::SLEEPING,
        schema::STILL_RUNNING
    )
}

/// The query that gives a table's rows in order.
pub fn rows_of(database: &Database, table: Table) -> rusqlite::Result<String> {
    let chains =
        |chains: Table, id| format!("LEFT JOIN chains ON chainTable = '{}' AND chainId = {id}", chains.name);
    let launches = |owner| {
        format!("LEFT JOIN launches ON launchProcess = {owner} >> {ID_BITS} AND launchId = +correlationId")
    };
    let is_workload = schema::WORKLOADS.iter().any(|&(_, workload)| workload == table);
    let join = if database.has(table, &["globalPid", "correlationId"])? {
        launches("globalPid")
    } else if is_workload && database.has(table, &["globalTid", "correlationId"])? {
        launches("globalTid")
    } else if [schema::BLOCKING_CALLS, schema::OTHER_CALLS].contains(&table)
        && database.has(table, &["callchainId"])?
    {
        chains(schema::CALL_CHAINS, "+callchainId")
    } else if table == schema::SAMPLES && database.has(table, &["id"])? {
        chains(schema::SAMPLE_CHAINS, "+id")
    } else {
        String::new()
    };
    let order = if database.has(table, &["start", "end"])? {
        "ORDER BY start, end DESC NULLS FIRST"
    } else if database.has(table, &["start", "isSchedIn"])? {
        "ORDER BY start, isSchedIn"
    } else if database.has(table, &["start"])? {
        "ORDER BY start"
    } else {
        ""
    };
    let state =
        if table == schema::SWITCHES && infers_states(database)? { inferred_state() } else { String::new() };
    Ok(format!("SELECT *{state} FROM {} {join} {order}", table.name))
}
