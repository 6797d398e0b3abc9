BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'081F61003119E2EC69632C7DE6127679B48A51A273554FD8338F21D0DF5D7287','openai:gpt-6-luna',1799401719,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 171, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'283CF948C85170379AEB92D7CEA861EC7ED76E4EA990799BBCA1444C040AFBE6','openai:gpt-6-luna',1799401719,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 160, "output_tokens": 11}');
INSERT INTO "answers" VALUES(X'2D5AE4621E641614292FC160979AD390D9FC2281FB3F47A5974CB26366A15B96','openai:gpt-6-luna',1799401719,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 172, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'E2FDCC14950890ECB32076D4A653B594226C17878574381D72904CFFAF42D26E','openai:gpt-6-luna',1799401719,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 178, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'E64D35F12773C45FE0602FAA9A105F7FDF5953B9FD3312E500D15FB07803019E','openai:gpt-6-luna',1799401719,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 151, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
