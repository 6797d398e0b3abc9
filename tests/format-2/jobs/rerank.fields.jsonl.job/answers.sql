BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'3FFBCCB3DDE3072F43A93E0A2B9F794EB34FF11566FF3D089DF8BAA386630407','openai:gpt-6-luna',1799401693,'{"text": "{\"2\":8,\"7\":7,\"8\":7,\"10\":6,\"9\":5,\"5\":4,\"1\":4,\"13\":3,\"3\":3,\"6\":2,\"11\":2}", "input_tokens": 205, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'A945E499B617F6472946DD8AE20DC346EBFCF53847A57D4802F4C5A62DA0C154','openai:gpt-6-luna',1799401693,'{"text": "{\"12\":8,\"6\":7,\"11\":6,\"10\":6,\"2\":5,\"4\":5,\"1\":4,\"3\":3,\"5\":2,\"8\":1,\"7\":1}", "input_tokens": 197, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'DE8DED81BC1CB0DA85A00486699CD07B30EE04750D5DD54AAF03606E32807CD9','openai:gpt-6-luna',1799401693,'{"text": "{\"7\":8,\"6\":6,\"2\":5,\"8\":5,\"5\":4,\"3\":3,\"9\":3,\"1\":2,\"4\":2,\"12\":1,\"10\":1}", "input_tokens": 196, "output_tokens": 24}');
INSERT INTO "answers" VALUES(X'F43E0B8085685494AFE06B0B5300A4D00484238CD82F9DA3034C794D5C3D7868','openai:gpt-6-luna',1799401693,'{"text": "[16,3,10,9,11,14,15,13,4,7]", "input_tokens": 231, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
