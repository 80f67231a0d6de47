FROM wiretag-test/base
ADD apicurio-registry-app-*.tar.gz /opt/apicurio/
CMD exec java -Xmx512m -XX:TieredStopAtLevel=1 -jar /opt/apicurio/*-runner.jar
