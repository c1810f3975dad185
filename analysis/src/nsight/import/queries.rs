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
    Ok(())
}

/// The query that gives a table's rows in order.
pub fn rows_of(database: &Database, table: Table) -> rusqlite::Result<String> {
    let chains =
        |chains: Table, id| format!("LEFT JOIN chains ON chainTable = '{}' AND chainId = {id}", chains.name);
    let join = if database.has(table, &["globalPid", "correlationId"])? {
        format!("LEFT JOIN launches ON launchProcess = globalPid >> {ID_BITS} AND launchId = +correlationId")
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
    Ok(format!("SELECT * FROM {} {join} {order}", table.name))
}
