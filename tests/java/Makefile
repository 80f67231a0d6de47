../../.cache/avro.classpath: pom.xml
	mvn -B -q dependency:build-classpath -Dmdep.outputFile=$@
	touch $@
