"""Enough of Databricks' protocol for its connector, in front of a local Spark.

Spark's own Thrift server speaks an older protocol, which the connector refuses. Plain Spark has no
Delta, so CREATE OR REPLACE and DELETE are done here with plain tables.
"""

import re
import types
import uuid

import pyarrow
from databricks.sql.thrift_api.TCLIService import TCLIService
from databricks.sql.thrift_api.TCLIService import ttypes as t
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)
TABLE = r"(?:`\w+`\.)*`\w+`"
# So that the connector has to ask for more.
PAGE_ROWS = 100


class Warehouse:
    """Each capitalised method answers the protocol's call of that name."""

    def __init__(self, spark):
        self.spark, self.unread = spark, {}

    def answer(self, body):
        out = TMemoryBuffer()
        protocols = TBinaryProtocol(TMemoryBuffer(body)), TBinaryProtocol(out)
        TCLIService.Processor(self).process(*protocols)
        return out.getvalue()

    def OpenSession(self, request):
        version = t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7
        handle = t.TSessionHandle(_new_id())
        return t.TOpenSessionResp(OK, version, handle, canUseMultipleCatalogs=True)

    def CloseSession(self, request):
        return t.TCloseSessionResp(OK)

    def ExecuteStatement(self, request):
        return self._result(t.TExecuteStatementResp, lambda: self.run(request.statement))

    def GetTables(self, request):
        return self._result(t.TGetTablesResp, lambda: self.tables(request))

    def FetchResults(self, request):
        return self._page(request.operationHandle)

    def CloseOperation(self, request):
        self.unread.pop(request.operationHandle.operationId.guid, None)
        return t.TCloseOperationResp(OK)

    def run(self, text):
        text = re.sub(r"\s*TBLPROPERTIES \(\s*'delta.columnMapping.mode'='name'\s*\)", "", text)
        text = re.sub(r"\A(--.*\n|\n)+", "", text)
        if found := re.fullmatch(rf"CREATE OR REPLACE TABLE ({TABLE})\s+AS\s(.*)", text, re.DOTALL):
            rows = self.spark.sql(found[2]).localCheckpoint()
            self.spark.sql(f"DROP TABLE IF EXISTS {found[1]}")
            rows.write.saveAsTable(found[1])
        elif found := re.fullmatch(rf"DELETE FROM\s+({TABLE})\s+WHERE\s(.*)", text, re.DOTALL):
            rows = self.spark.sql(f"SELECT * FROM {found[1]} WHERE ({found[2]}) IS NOT TRUE")
            rows.localCheckpoint().write.insertInto(found[1], overwrite=True)
        else:
            frame = self.spark.sql(text)
            return frame.toArrow() if frame.columns else pyarrow.table({})
        return pyarrow.table({})

    def tables(self, request):
        schema, found = f"`{request.catalogName}`.`{request.schemaName}`", []
        if self.spark.catalog.databaseExists(schema):
            views = {row.viewName for row in self.spark.sql(f"SHOW VIEWS IN {schema}").collect()}
            for row in self.spark.sql(f"SHOW TABLES IN {schema}").collect():
                kind = "VIEW" if row.tableName in views else "TABLE"
                found.append([request.catalogName, row.namespace, row.tableName, kind])
        names = ["TABLE_CAT", "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE"]
        cells = [pyarrow.array([row[n] for row in found], pyarrow.string()) for n in range(4)]
        return pyarrow.table(cells, names)

    def _result(self, response, work):
        handle = t.TOperationHandle(_new_id(), t.TOperationType.EXECUTE_STATEMENT, True)
        try:
            table = work()
        except Exception as error:
            failed = t.TOperationState.ERROR_STATE
            status = t.TGetOperationStatusResp(OK, failed, displayMessage=str(error))
            return response(OK, handle, directResults=t.TSparkDirectResults(status))
        self.unread[handle.operationId.guid] = types.SimpleNamespace(table=table, start=0)
        about = t.TGetResultSetMetadataResp(
            OK,
            t.TTableSchema([_column(place, field) for place, field in enumerate(table.schema)]),
            resultFormat=t.TSparkRowSetType.ARROW_BASED_SET,
            arrowSchema=table.schema.serialize().to_pybytes(),
            lz4Compressed=False,
        )
        status = t.TGetOperationStatusResp(OK, t.TOperationState.FINISHED_STATE)
        direct = t.TSparkDirectResults(status, about, self._page(handle))
        return response(OK, handle, directResults=direct)

    def _page(self, handle):
        result = self.unread[handle.operationId.guid]
        start, result.start = result.start, result.start + PAGE_ROWS
        batches = [
            t.TSparkArrowBatch(batch.serialize().to_pybytes(), batch.num_rows)
            for batch in result.table.slice(start, PAGE_ROWS).to_batches()
        ]
        rows = t.TRowSet(start, [], arrowBatches=batches)
        about = t.TGetResultSetMetadataResp(
            OK, resultFormat=t.TSparkRowSetType.ARROW_BASED_SET, lz4Compressed=False
        )
        return t.TFetchResultsResp(OK, result.start < len(result.table), rows, about)


def _new_id():
    return t.THandleIdentifier(uuid.uuid4().bytes, uuid.uuid4().bytes)


def _column(place, field):
    """The connector takes a cell's type from Arrow, so every column is described as text."""
    entry = t.TTypeEntry(t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE))
    return t.TColumnDesc(field.name, t.TTypeDesc([entry]), place)
