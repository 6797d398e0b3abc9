BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'39CD9A77C98A49F5A2F6E369AA94457C89D623C7E9162DADDC7A785E9800C5E6','openai:gpt-6-luna',1799401704,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 157, "output_tokens": 11}');
INSERT INTO "answers" VALUES(X'5A54E13DA3C522177BE36FDDE18B727FCB5A3A4E5F96EEADCD03ED6432173118','openai:gpt-6-luna',1799401704,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 167, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'626A96E701A63EB977D6D4BB54B497743052B8732DE35F377B6D2C91AC50E63E','openai:gpt-6-luna',1799401704,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 174, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'71FC19DF7C3B5F7DCB2C75178D1DE163A5490FDBE90A62F415ED49E509FE8784','openai:gpt-6-luna',1799401704,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 168, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'BDB2A750E4E7C9B036F4A3AA5F44A97EF365D2D61F4C1FCB684B97E9B3F8A1A0','openai:gpt-6-luna',1799401704,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 147, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
