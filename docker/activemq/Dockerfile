FROM wiretag-test/base
WORKDIR /opt/apache-activemq
COPY lib lib
CMD ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", "lib:lib/*", "Start"]
