-- A store in format version 1. Never edit it: every release must read it as it is.
PRAGMA application_id = 2004115815;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE documents (
    context TEXT NOT NULL,
    id INTEGER NOT NULL,
    schema_type TEXT NOT NULL,
    text TEXT NOT NULL,
    checksum INTEGER NOT NULL,  -- CRC-32 of the text in UTF-8.
    metadata TEXT,  -- Confluent's, as JSON.
    rule_set TEXT,  -- Likewise.
    PRIMARY KEY (context, id),
    FOREIGN KEY (context, id) REFERENCES ids);
INSERT INTO "documents" VALUES('.',136034485,'AVRO','{"type":"record","name":"Order","doc":"","fields":[{"name":"id","type":"string"},{"name":"extra1","type":"int","default":0}]}',2836180428,NULL,NULL);
INSERT INTO "documents" VALUES('.',471283136,'AVRO','{"type":"record","name":"Order","doc":"","fields":[{"name":"id","type":"string"},{"name":"extra3","type":"int","default":0}]}',3519900636,NULL,NULL);
INSERT INTO "documents" VALUES('.',302049925,'AVRO','{"type":"record","name":"Money","doc":"","fields":[{"name":"cents","type":"long"}]}',20892998,NULL,NULL);
INSERT INTO "documents" VALUES('.',680345086,'AVRO','{"type":"record","name":"Price","doc":"","fields":[{"name":"net","type":"Money"}]}',772307601,NULL,NULL);
INSERT INTO "documents" VALUES('.',141558505,'AVRO','{"type":"record","name":"Tax","doc":"","fields":[{"name":"due","type":"Money"}]}',672532230,NULL,NULL);
INSERT INTO "documents" VALUES('.',839248180,'AVRO','{"type":"record","name":"Invoice","doc":"","fields":[{"name":"price","type":"Price"},{"name":"tax","type":"Tax"}]}',916823585,NULL,NULL);
INSERT INTO "documents" VALUES('.moved',7,'AVRO','{"type":"record","name":"Price","doc":"","fields":[{"name":"net","type":"Money"}]}',772307601,'{"properties":{"owner":"billing"}}','{"domainRules":[{"name":"positive","type":"CEL"}]}');
CREATE TABLE ids (  -- Never deleted, so that an id can never come to mean another schema.
    context TEXT NOT NULL,  -- '.' is the default context.
    id INTEGER NOT NULL,
    guid BLOB NOT NULL,
    digest BLOB NOT NULL,  -- Not unique: imported ids may share one.
    schema_digest BLOB NOT NULL,  -- Without the metadata and rule set.
    PRIMARY KEY (context, id));
INSERT INTO "ids" VALUES('.',136034485,X'49D06EDF645600D50A25842D55E38629',X'973BA3999C1BB8B5029C380BFB5BB5581F94D3044640600C53ABA82237A3EB6B',X'973BA3999C1BB8B5029C380BFB5BB5581F94D3044640600C53ABA82237A3EB6B');
INSERT INTO "ids" VALUES('.',523945558,X'1A8321841D59B34FED909444444374A6',X'58FC803A2C3AC656EA6E4802487A9321C4731F55B9B17DF2C06506E8985F8730',X'58FC803A2C3AC656EA6E4802487A9321C4731F55B9B17DF2C06506E8985F8730');
INSERT INTO "ids" VALUES('.',471283136,X'40D766EA056F3B98F956FF548F4192E7',X'FB3A66CF9F1735C0F0DCB65350E20DAEABE52995578C219941418EEFF8150008',X'FB3A66CF9F1735C0F0DCB65350E20DAEABE52995578C219941418EEFF8150008');
INSERT INTO "ids" VALUES('.',302049925,X'2F32B47E7298CD422D57FDADE42BD7A7',X'6468808DF000EA850657B1C0428D5E55F2CE780307F7DA97C61EE24C7089EDC3',X'6468808DF000EA850657B1C0428D5E55F2CE780307F7DA97C61EE24C7089EDC3');
INSERT INTO "ids" VALUES('.',680345086,X'9A6560B9C2F7E3044D82A03C151D84F0',X'EE441551BA8D3DFEB35CF2755BB031DE3C34EB42D1F0EB13A24995485DC86CEE',X'EE441551BA8D3DFEB35CF2755BB031DE3C34EB42D1F0EB13A24995485DC86CEE');
INSERT INTO "ids" VALUES('.',141558505,X'CAE5409324DEB880A3A4238CC7BB0FCA',X'D6B291BAC17002E91D74016C275C4517017AA22CFB244D3CAFD3083CCFFB6C9A',X'D6B291BAC17002E91D74016C275C4517017AA22CFB244D3CAFD3083CCFFB6C9A');
INSERT INTO "ids" VALUES('.',839248180,X'A2D592E44D10DE04A0E2E7FC8E7A54BA',X'CBCD71BAC505E934AA10BA774F4F4D2DF99BA3997F20021085F8ABB70436EF66',X'CBCD71BAC505E934AA10BA774F4F4D2DF99BA3997F20021085F8ABB70436EF66');
INSERT INTO "ids" VALUES('.moved',7,X'577B58F14B92BBEE05CA7FBF5664E5F0',X'A7A11D19F907F99DEB3E112BF18BD7446D68E38A335FC694D0628291497ECCDE',X'EE441551BA8D3DFEB35CF2755BB031DE3C34EB42D1F0EB13A24995485DC86CEE');
CREATE TABLE refs (
    context TEXT NOT NULL,
    id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    target_context TEXT NOT NULL,
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (context, id, position),
    FOREIGN KEY (context, id) REFERENCES documents ON DELETE CASCADE,
    FOREIGN KEY (target_context, subject, version) REFERENCES versions
        DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "refs" VALUES('.',680345086,0,'Money','.','Money',1);
INSERT INTO "refs" VALUES('.',141558505,0,'Money','.','Money',1);
INSERT INTO "refs" VALUES('.',839248180,0,'Price','.','Price',1);
INSERT INTO "refs" VALUES('.',839248180,1,'Tax','.','Tax',1);
INSERT INTO "refs" VALUES('.moved',7,0,'Money','.','Money',1);
CREATE TABLE settings (
    context TEXT NOT NULL,
    subject TEXT NOT NULL,  -- Empty for the context's default.
    name TEXT NOT NULL,  -- As Confluent names them: compatibility, mode, normalize.
    value TEXT NOT NULL,
    PRIMARY KEY (context, subject, name));
INSERT INTO "settings" VALUES('.','','compatibility','FULL');
INSERT INTO "settings" VALUES('.','orders','compatibility','BACKWARD');
INSERT INTO "settings" VALUES('.moved','','mode','IMPORT');
CREATE TABLE versions (
    context TEXT NOT NULL,
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    id INTEGER NOT NULL,
    deleted INTEGER NOT NULL,  -- 1 once soft-deleted.
    PRIMARY KEY (context, subject, version),
    FOREIGN KEY (context, id) REFERENCES documents);
INSERT INTO "versions" VALUES('.','orders',1,136034485,1);
INSERT INTO "versions" VALUES('.','orders',3,471283136,0);
INSERT INTO "versions" VALUES('.','Money',1,302049925,0);
INSERT INTO "versions" VALUES('.','Price',1,680345086,0);
INSERT INTO "versions" VALUES('.','Tax',1,141558505,0);
INSERT INTO "versions" VALUES('.','invoices',1,839248180,0);
INSERT INTO "versions" VALUES('.moved','prices',4,7,0);
CREATE INDEX ids_by_digest ON ids (context, digest);
CREATE INDEX ids_by_guid ON ids (guid);
CREATE INDEX versions_by_id ON versions (context, id);
CREATE INDEX refs_by_target ON refs (target_context, subject, version);
COMMIT;
