BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'5A54E13DA3C522177BE36FDDE18B727FCB5A3A4E5F96EEADCD03ED6432173118','openai:gpt-6-luna',1799401704,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 167, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'626A96E701A63EB977D6D4BB54B497743052B8732DE35F377B6D2C91AC50E63E','openai:gpt-6-luna',1799401704,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 174, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'71FC19DF7C3B5F7DCB2C75178D1DE163A5490FDBE90A62F415ED49E509FE8784','openai:gpt-6-luna',1799401704,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 168, "output_tokens": 26}');
COMMIT;
PRAGMA user_version = 1;
