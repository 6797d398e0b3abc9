BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0BECCE3763D5D8355E1C1F4C0B094099EE9E4690B5DD1140A722CFC9DD467D85','anthropic:claude-haiku-5-5',1799401705,'{"text": "[4,8,3,2,9,11,10,7,5,6,1,12]", "input_tokens": 147, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'416398F5DF3EAF9551A58C5ECAA57F5345966A5367562E359EFE15344A92A283','anthropic:claude-haiku-5-5',1799401704,'{"text": "{\"9\":7,\"7\":7,\"8\":6,\"5\":6,\"3\":5,\"1\":4,\"4\":3,\"2\":2,\"10\":2,\"11\":2,\"6\":1,\"12\":0}", "input_tokens": 167, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'932A297FEA1362E91AB382B90FEE985A83B56009F0C5AE22F712BBE47AA86E43','anthropic:claude-haiku-5-5',1799401704,'{"text": "{\"4\":8,\"12\":7,\"11\":6,\"6\":5,\"3\":5,\"13\":4,\"1\":4,\"5\":3,\"9\":3,\"10\":1,\"8\":1,\"7\":0,\"2\":0}", "input_tokens": 174, "output_tokens": 28}');
INSERT INTO "answers" VALUES(X'C85313A44805F8A3DA3F48EB540369E29E69627FBCA3AA6D862C496776D1B1AA','anthropic:claude-haiku-5-5',1799401705,'{"text": "{\"11\":7,\"10\":7,\"12\":6,\"4\":6,\"1\":6,\"9\":5,\"3\":5,\"5\":4,\"8\":3,\"2\":2,\"6\":2,\"7\":0}", "input_tokens": 168, "output_tokens": 26}');
INSERT INTO "answers" VALUES(X'DA101B424D4754CB6DBE754A65EB1B14E09A925BA067B84EBA7BCF3AA02874DC','anthropic:claude-haiku-5-5',1799401704,'{"text": "[5,12,10,8,9,6,11,7,3,4,13,2,1]", "input_tokens": 156, "output_tokens": 11}');
COMMIT;
PRAGMA user_version = 1;
