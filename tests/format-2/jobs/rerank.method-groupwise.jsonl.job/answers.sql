BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'DEB683167A0DC99DB17178B0A89578EF58950065E7336CAC35416215F7B2F228','openai:gpt-6-luna',1799401687,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 161, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'E6B18552C4E1B38D2BB68B716051E1D63D464E32458A70C2F8F9579832020C15','openai:gpt-6-luna',1799401687,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 160, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'FCAFF4D40D086259A7525622069530647A0FE7EFA54A63FD2273329583BFDC3E','openai:gpt-6-luna',1799401687,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0}", "input_tokens": 167, "output_tokens": 26}');
COMMIT;
PRAGMA user_version = 1;
