BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'B44320E722A2774E86003D6F224BA0BD6DBF72D9CE91628FFDC26C95F7D2E6C8','openai:gpt-6-luna',1799401691,'{"text": "{\"7\":8,\"17\":7,\"13\":7,\"16\":6,\"9\":6,\"11\":5,\"5\":5,\"6\":5,\"2\":4,\"1\":4,\"10\":3,\"18\":3,\"8\":3,\"4\":2,\"19\":2,\"20\":1,\"15\":1,\"12\":1,\"14\":0,\"3\":0}", "input_tokens": 207, "output_tokens": 45}');
COMMIT;
PRAGMA user_version = 1;
