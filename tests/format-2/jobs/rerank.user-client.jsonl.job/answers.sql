BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'15A920AFE4CAE0F0412C6F0E1A4E6F254380BE81A44C33B2E2E1869EF0724630','gateway:v1',1799401692,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'54838C3E5A5AFAE51ABA5567205D7F48F528AE0DFB9E7AE18CB6F5FE450A02DE','gateway:v1',1799401692,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'9DCE820318C9EAFE080BA514E77E4077C687D924D1D7094F43F18F061FB179EE','gateway:v1',1799401692,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1}", "input_tokens": 100, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'C0CC0644C6BA9E1B3BD871706D1465729AE9E8E0B51D624DDC3CFC4A4EC5C190','gateway:v1',1799401692,'{"text": "[6,16,13,11,12,8,15,10,4,5]", "input_tokens": 100, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
