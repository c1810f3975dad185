"""query_perfetto.py ENGINE FILE SQL...: opens FILE in Perfetto's trace processor, whose build is in the folder
ENGINE, and prints the rows of each statement as a line of JSON."""

import json
import subprocess
import sys
from pathlib import Path

from perfetto.common.query_result_iterator import QueryResultIterator
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory

engine, file, *statements = sys.argv[1:]
protos = ProtoFactory(PlatformDelegate())
Rpc, Stream = protos.TraceProcessorRpc, protos.TraceProcessorRpcStream

requests = Stream()
requests.msg.add(request=Rpc.TPM_APPEND_TRACE_DATA, append_trace_data=Path(file).read_bytes())
requests.msg.add(request=Rpc.TPM_FINALIZE_TRACE_DATA)
for statement in statements:
    requests.msg.add(request=Rpc.TPM_QUERY_STREAMING).query_args.sql_query = statement
command = ["node", Path(__file__).with_name("trace_processor.js"), engine]
output = subprocess.check_output(command, input=requests.SerializeToString())

# A long result comes in several replies, and only the first has the columns' names.
columns, batches = [], []
for reply in Stream.FromString(output).msg:
    result = reply.query_result
    if (
        error := reply.fatal_error
        or reply.append_result.error
        or reply.finalize_data_result.error
        or result.error
    ):
        sys.exit(error)
    columns += result.column_names
    batches += result.batch
    if batches and batches[-1].is_last_batch:
        rows = QueryResultIterator(columns, batches)
        print(json.dumps([[getattr(row, column) for column in columns] for row in rows]))
        columns, batches = [], []
