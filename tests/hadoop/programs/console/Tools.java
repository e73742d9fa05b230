package console;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.webapp.util.WebServiceClient;

/** Runs the classes behind Hadoop's {@code yarn} and {@code hdfs} scripts, but without exiting. */
final class Tools {
  private Tools() {}

  static Map<String, Object> run(String[] arguments) {
    PrintStream realOut = System.out;
    PrintStream realErr = System.err;
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    ByteArrayOutputStream err = new ByteArrayOutputStream();
    System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
    System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
    int status;
    try {
      status = dispatch(arguments) & 0xff;
    } catch (Exception uncaught) {
      System.err.println(uncaught);
      status = 1;
    } finally {
      System.setOut(realOut);
      System.setErr(realErr);
    }
    return Map.of("status", status, "stdout", out.toString(StandardCharsets.UTF_8),
        "stderr", err.toString(StandardCharsets.UTF_8));
  }

  private static int dispatch(String[] arguments) throws Exception {
    String[] flags = Arrays.copyOfRange(arguments, 1, arguments.length);
    switch (arguments[0]) {
      case "app", "application", "applicationattempt", "container":
        Method prepare = ApplicationCLI.class.getDeclaredMethod("preProcessArgs", String[].class);
        prepare.setAccessible(true);
        return run(new ApplicationCLI(), (String[]) prepare.invoke(null, (Object) arguments));
      case "node":
        return run(new NodeCLI(), flags);
      case "queue":
        return run(new QueueCLI(), flags);
      case "logs":
        LogsCLI logs = new LogsCLI();
        logs.setConf(new YarnConfiguration());
        WebServiceClient.initialize(logs.getConf());
        try {
          return logs.run(flags);
        } finally {
          WebServiceClient.destroy();
        }
      case "rmadmin":
        return ToolRunner.run(new RMAdminCLI(new YarnConfiguration()), flags);
      case "routeradmin":
        return ToolRunner.run(new RouterCLI(), flags);
      case "dfs":
        return ToolRunner.run(new HdfsConfiguration(), new FsShell(), flags);
      case "haadmin":
        return ToolRunner.run(new HdfsConfiguration(), new DFSHAAdmin(), flags);
      default:
        throw new IllegalArgumentException("no tool for " + arguments[0]);
    }
  }

  private static int run(YarnCLI tool, String[] arguments) throws Exception {
    tool.setSysOutPrintStream(System.out);
    tool.setSysErrPrintStream(System.err);
    try {
      return ToolRunner.run(tool, arguments);
    } finally {
      tool.stop();
    }
  }
}
