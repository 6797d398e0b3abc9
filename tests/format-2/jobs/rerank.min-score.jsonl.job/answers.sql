BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'15D68B88D0CAD2EC2CE2D8618494998FC1F572D4899DDD5842633C134B14CF7D','openai:gpt-6-luna',1799401693,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5}", "input_tokens": 169, "output_tokens": 16}');
INSERT INTO "answers" VALUES(X'7E9C8EC0C53AC19D43F69E96BBE47EAAED4503C55888AFAAB8936827E15B354F','openai:gpt-6-luna',1799401693,'{"text": "[3,10,8,6,7,4,9,5,1,2]", "input_tokens": 139, "output_tokens": 8}');
INSERT INTO "answers" VALUES(X'A4765FF536E9AD7E687DD53AFDD47143D79D0106828DEFF02B12741558583932','openai:gpt-6-luna',1799401693,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5}", "input_tokens": 169, "output_tokens": 11}');
INSERT INTO "answers" VALUES(X'D2C210890290A0B8D40D9A4C6157FDAAB3EC30E5A5815618DCAA105285E8C92C','openai:gpt-6-luna',1799401693,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5}", "input_tokens": 175, "output_tokens": 12}');
COMMIT;
PRAGMA user_version = 1;
